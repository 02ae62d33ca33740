//! Carries events from the engine to whoever is watching.

use std::sync::Mutex;

use serde::{Deserialize, Serialize};

use crate::agent::TurnEvent;
use crate::sync::lock;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Event {
    /// Something to fix that stops nothing, such as an unknown setting.
    Warning { message: String },
    #[serde(untagged)]
    Turn {
        #[serde(flatten)]
        event: Box<TurnEvent>,
        session_key: String,
    },
}

/// Takes an event without blocking, and says whether it wants more.
type Subscriber = Box<dyn FnMut(Event) -> bool + Send>;

#[derive(Default)]
pub struct Events(Mutex<Vec<Subscriber>>);

impl Events {
    pub fn subscribe(&self, subscriber: impl FnMut(Event) -> bool + Send + 'static) {
        lock(&self.0).push(Box::new(subscriber));
    }

    pub(super) fn publish(&self, event: Event) {
        lock(&self.0).retain_mut(|subscriber| subscriber(event.clone()));
    }

    pub(super) fn publish_turn(&self, session_key: &str, event: TurnEvent) {
        self.publish(Event::Turn { event: Box::new(event), session_key: session_key.into() });
    }
}
