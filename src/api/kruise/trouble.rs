//! Why a pod will not become ready without someone's help.

use super::{Pod, condition};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    ImagePull,
    Crash,
    Config,
    Unschedulable,
}

#[derive(Debug, Clone, Copy)]
pub struct Trouble<'a> {
    pub fault: Fault,
    /// Both are empty for a pod that has no node.
    pub container: &'a str,
    pub image: &'a str,
    pub reason: &'a str,
    pub message: &'a str,
}

impl Pod {
    pub fn trouble(&self) -> Option<Trouble<'_>> {
        let refused = self
            .conditions
            .get(condition::SCHEDULED)
            .filter(|scheduled| scheduled.is_false() && scheduled.reason != "SchedulingGated");
        if let Some(refused) = refused {
            return Some(Trouble {
                fault: Fault::Unschedulable,
                container: "",
                image: "",
                reason: &refused.reason,
                message: &refused.message,
            });
        }
        self.init_containers.iter().chain(&self.containers).find_map(|container| {
            let waiting = container.waiting()?;
            let fault = match waiting.reason.as_str() {
                "ErrImagePull" | "ImagePullBackOff" | "InvalidImageName" | "ErrImageNeverPull"
                | "ImageInspectError" => Fault::ImagePull,
                "CrashLoopBackOff" | "RunContainerError" | "PostStartHookError" => Fault::Crash,
                "CreateContainerConfigError" | "CreateContainerError" => Fault::Config,
                _ => return None,
            };
            Some(Trouble {
                fault,
                container: &container.name,
                image: &container.image,
                reason: &waiting.reason,
                message: &waiting.message,
            })
        })
    }
}
