//! A device's topics. docs/mqtt.md is their reference.

pub struct Topics {
    pub events: String,
    pub available: String,
    pub state: String,
    pub happened: String,
    pub pause: String,
    pub describe: String,
    pub translate: String,
    pub notice: String,
    pub say_again: String,
    pub reply: String,
}

impl Topics {
    pub fn of(name: &str) -> Self {
        let topic = |leaf| format!("jhalak/{name}/{leaf}");
        Self {
            events: topic("events"),
            available: topic("available"),
            state: topic("state"),
            happened: topic("happened"),
            pause: topic("pause/set"),
            describe: topic("describe"),
            translate: topic("translate"),
            notice: topic("notice"),
            say_again: topic("say-again"),
            reply: topic("reply"),
        }
    }
}
