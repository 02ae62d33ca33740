//! A thread that runs jobs in order. It starts with its first job.

use std::sync::mpsc;

use super::inbox::{Haste, Mail, Sender};
use crate::tui::Event;
use crate::tui::event::Outcome;

/// `T` is what the thread keeps between jobs.
type Job<T> = Box<dyn FnOnce(&mut T) -> Outcome + Send>;

#[derive(Default)]
pub struct Worker<T>(Option<mpsc::Sender<Job<T>>>);

impl<T: Default + 'static> Worker<T> {
    pub fn run(&mut self, results: &Sender, job: impl FnOnce(&mut T) -> Outcome + Send + 'static) {
        let jobs = self.0.get_or_insert_with(|| {
            let ((sender, jobs), results) = (mpsc::channel::<Job<T>>(), results.clone());
            std::thread::spawn(move || {
                let mut kept = T::default();
                jobs.into_iter().all(|job| results.post(Haste::NextFrame, Mail::Event(Event::Finished(job(&mut kept)))))
            });
            sender
        });
        // The thread ends only after the screen has.
        let _ = jobs.send(Box::new(job));
    }
}
