//! A resource quantity: its amount, and how Kubernetes spells it.

use serde_json::Value;

const DECIMAL: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
const BINARY: [&str; 7] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

/// `digits` × 1000^`thousands`, with `digits` no multiple of 1000.
pub struct WrittenQuantity {
    digits: i128,
    thousands: i32,
    style: Style,
}

enum Style {
    Decimal,
    Binary,
    Exponent,
    /// Kubernetes keeps the text of some amounts that it would itself spell otherwise, such as `1.500`.
    AsWritten(String),
}

impl WrittenQuantity {
    pub fn read(amount: &Value) -> Option<Self> {
        Self::parse(&amount.as_str().map_or_else(|| amount.to_string(), str::to_owned))
    }

    pub fn parse(text: &str) -> Option<Self> {
        let (number, suffix) = text.split_at(text.find(|c: char| c.is_ascii_alphabetic()).unwrap_or(text.len()));
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let mut digits: i128 = format!("{whole}{fraction}").parse().ok()?;
        let place =
            |suffixes: &[&str]| (0..).zip(suffixes).find(|(_, known)| **known == suffix).map(|(place, _)| place);
        let (mut style, tens): (_, i32) = match (place(&DECIMAL), place(&BINARY)) {
            (Some(place), _) => (Style::Decimal, 3 * place - 9),
            (_, Some(place)) => {
                digits = digits.checked_mul(1 << (10 * place))?;
                (Style::Binary, 0)
            }
            _ => (Style::Exponent, suffix.strip_prefix(['e', 'E'])?.parse::<i8>().ok()?.into()),
        };
        let tens = tens - i32::from(u8::try_from(fraction.len()).ok()?);
        let keeps_its_text = tens % 3 == 0 && digits % 1000 != 0 && !whole.trim_start_matches('0').is_empty();
        if keeps_its_text && !matches!(style, Style::Binary) {
            style = Style::AsWritten(text.to_owned());
        }
        digits = digits.checked_mul(10i128.pow(tens.rem_euclid(3).unsigned_abs()))?;
        let mut thousands = if digits == 0 { 0 } else { tens.div_euclid(3) };
        while digits != 0 && digits % 1000 == 0 {
            digits /= 1000;
            thousands += 1;
        }
        Some(Self { digits, thousands, style })
    }

    /// The amount in the finest unit that Kubernetes keeps.
    pub fn billionths(&self) -> Option<i128> {
        let places = self.thousands + 3;
        let scale = 1000i128.checked_pow(places.unsigned_abs())?;
        if places < 0 { Some(self.digits / scale) } else { self.digits.checked_mul(scale) }
    }

    /// The amount with a decimal suffix, which is the same however the amount was written.
    pub fn decimal(&self) -> String {
        let suffix = usize::try_from(self.thousands + 3).ok().and_then(|place| DECIMAL.get(place));
        suffix.map_or_else(|| self.with_exponent(), |suffix| format!("{}{suffix}", self.digits))
    }

    /// The form that Kubernetes writes, which keeps the kind of suffix (decimal, binary or exponent) that it read.
    pub fn canonical(&self) -> String {
        match &self.style {
            Style::AsWritten(text) => text.clone(),
            Style::Exponent if self.thousands != 0 => self.with_exponent(),
            Style::Binary => self.binary().unwrap_or_else(|| self.decimal()),
            Style::Decimal | Style::Exponent => self.decimal(),
        }
    }

    fn with_exponent(&self) -> String {
        format!("{}e{}", self.digits, 3 * self.thousands)
    }

    fn binary(&self) -> Option<String> {
        let bytes = self.digits.checked_mul(1000i128.checked_pow(self.thousands.try_into().ok()?)?)?;
        let place = (bytes.trailing_zeros() as usize / 10).min(BINARY.len() - 1);
        (bytes >= 1024).then(|| format!("{}{}", bytes >> (10 * place), BINARY[place]))
    }
}
