//! Feeds the state machine and carries out its effects. The screen has a thread of its own, so that no command can
//! hold up a key; the engine stays on the thread that called.

mod inbox;
mod screen;
mod worker;

use inbox::{Haste, Mail};
use screen::Screen;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::looks::Colours;
use super::{Event, Looks, Start};
use crate::agent::TurnEvent;
use crate::command::Client;
use crate::command::verbs::screen::Settings;
use crate::engine;
use crate::error::{Code, Error, IoContext, Result};
use crate::folders::Folders;
use crate::signals::Signals;

/// Returns a line to leave in the shell.
pub async fn run(client: Client, folders: Folders, start: Start) -> Result<Option<String>> {
    let (sender, inbox) = inbox::open()?;
    let events = sender.clone();
    client.subscribe(move |event| events.post(haste(&event), Mail::Event(Event::Engine(event))));
    // The chat shows what is wrong with the config file, so the screen must open without it.
    let settings = client.call(&Settings {}).await.unwrap_or_default();
    let catch = |number| signal(SignalKind::from_raw(number)).cannot("catch", "signals");
    let (mut resized, mut stopped, mut continued) =
        (catch(libc::SIGWINCH)?, catch(libc::SIGTSTP)?, catch(libc::SIGCONT)?);
    let mut ending = Signals::catch()?;

    let (calls, mut wanted) = tokio::sync::mpsc::unbounded_channel();
    let outbox = sender.clone();
    let screen = std::thread::Builder::new().name("screen".into()).spawn(move || {
        let colours = Colours::detect(|name| std::env::var(name).ok());
        let looks = Looks::load(folders.config.clone(), colours, crate::text::assistant_label(), settings);
        Screen::open(start, looks, folders, (outbox, inbox), calls).map(Screen::run)
    });
    let screen = screen.cannot("start", "the screen's thread")?;

    let has_left = CancellationToken::new();
    loop {
        let mail = tokio::select! {
            call = wanted.recv() => {
                let Some((call, read)) = call else { break };
                let sender = sender.clone();
                client.spawn(call, has_left.clone(), move |output| _ = sender.post(Haste::Now, Mail::Event(Event::Finished(read(output)))));
                continue;
            }
            _ = resized.recv() => Mail::Resized,
            _ = stopped.recv() => Mail::Stop,
            _ = continued.recv() => Mail::Continued,
            () = ending.next() => Mail::Event(Event::Terminate),
        };
        sender.post(Haste::Now, mail);
    }
    has_left.cancel();
    // The engine still has to store its turns. A signal does not wait for that.
    tokio::spawn(async move {
        ending.next().await;
        std::process::exit(Code::Interrupted.exit_status().into())
    });
    screen.join().map_err(|_| Error::internal("the screen stopped"))?
}

/// A turn's progress waits for the next frame, and its end does not.
fn haste(event: &engine::Event) -> Haste {
    match event {
        engine::Event::Turn { event, .. } if !matches!(**event, TurnEvent::TurnEnded { .. }) => Haste::NextFrame,
        _ => Haste::Now,
    }
}
