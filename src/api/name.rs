//! A short immutable string that is cheap to clone and to repeat.

use std::{borrow::Borrow, cell::RefCell, fmt, ops::Deref};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Visitor};
use smol_str::SmolStr;

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Name(SmolStr);

const INLINE_BYTES: usize = 23;
const LONGEST_SHARED: usize = 256;
const SHARED_SLOTS: usize = 1024;

thread_local! {
    /// Label keys, reasons and messages repeat on every binding of a hub. A fixed table shares
    /// them without growing as names churn.
    static RECENT: RefCell<Vec<SmolStr>> = RefCell::new(vec![SmolStr::default(); SHARED_SLOTS]);
}

impl Name {
    pub const fn fixed(text: &'static str) -> Self {
        Self(SmolStr::new_static(text))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// For text that is kept for long and is likely to come again.
    pub fn shared(text: &str) -> Self {
        if text.len() <= INLINE_BYTES || text.len() > LONGEST_SHARED {
            return text.into();
        }
        let slot =
            text.bytes().fold(0usize, |hash, byte| hash.wrapping_mul(31).wrapping_add(byte.into())) % SHARED_SLOTS;
        RECENT.with_borrow_mut(|recent| {
            if recent[slot] != text {
                recent[slot] = text.into();
            }
            Self(recent[slot].clone())
        })
    }
}

impl Deref for Name {
    type Target = str;
    fn deref(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for Name {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl AsRef<str> for Name {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

impl From<&str> for Name {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

impl From<String> for Name {
    fn from(text: String) -> Self {
        Self(text.into())
    }
}

impl From<&Name> for Name {
    fn from(name: &Name) -> Self {
        name.clone()
    }
}

impl PartialEq<str> for Name {
    fn eq(&self, other: &str) -> bool {
        self.0 == other
    }
}

impl PartialEq<&str> for Name {
    fn eq(&self, other: &&str) -> bool {
        self.0 == *other
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self)
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}

impl Serialize for Name {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self)
    }
}

impl<'de> Deserialize<'de> for Name {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Text;
        impl Visitor<'_> for Text {
            type Value = Name;
            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a string")
            }
            fn visit_str<E>(self, text: &str) -> Result<Name, E> {
                Ok(Name::shared(text))
            }
            fn visit_unit<E>(self) -> Result<Name, E> {
                Ok(Name::default())
            }
            // Hand-edited YAML drops the quotes from label values such as "true" and "1".
            fn visit_bool<E>(self, value: bool) -> Result<Name, E> {
                Ok(value.to_string().into())
            }
            fn visit_u64<E>(self, value: u64) -> Result<Name, E> {
                Ok(value.to_string().into())
            }
        }
        deserializer.deserialize_any(Text)
    }
}
