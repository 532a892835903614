//! An operator's desk: the app and its worker, with a screen in memory.

use std::sync::Arc;
use std::time::Duration;

use crossterm::event::{Event as TerminalEvent, KeyCode, KeyEvent, KeyModifiers, MouseEvent, MouseEventKind};
use jiff::tz::TimeZone;
use nixie::app::{App, Effect, Event, Request, Setup};
use nixie::demo::Demo;
use nixie::terminal::Worker;
use nixie_core::time::MINUTE;
use nixie_engine::fault::Fault;
use nixie_engine::operator::Operator;
use nixie_memory::VirtualClock;
use nixie_tests::service::answer;
use nixie_tests::world::{ROUTE, START, World};
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::buffer::Buffer;
use ratatui::text::Span;

const STEP: Duration = Duration::from_millis(100);

pub const NUMBER_FIELD: &str =
    r#"fields = [{ name = "number", label = "Number", path = "//row/@n", type = "integer" }]"#;

pub async fn story() -> Demo {
    Demo::start(Arc::new(VirtualClock::new(START, 1))).await.unwrap()
}

/// A route with one integer field, and a record `m` that it rejected. The service then accepts everything.
pub async fn one_failure(body: &str) -> World {
    let world = World::new(&format!("{ROUTE}{NUMBER_FIELD}")).await;
    world.service.always(answer(409, "That number is taken"));
    world.fail("m", body).await;
    world.service.always(answer(200, "ok"));
    world
}

pub fn setup() -> Setup {
    Setup {
        stack: "nixie-test".into(),
        region: "eu-west-1".into(),
        profile: Some("clinic".into()),
        identity: "arn:aws:iam::000000000000:user/operator".into(),
        demo: false,
        read_only: false,
        colour: true,
        zone: TimeZone::UTC,
    }
}

/// As the key table spells it.
pub fn key(name: &str) -> Event {
    use KeyCode::*;
    let named = [Enter, Esc, Tab, Up, Down, Left, Right, Home, End, Backspace, Delete, BackTab, PageUp, PageDown, F(1)];
    let named =
        named.into_iter().chain([Char(' ')]).map(KeyEvent::from).find(|key| nixie::app::keys::name(*key) == name);
    let last = name.chars().last().unwrap();
    Event::Terminal(TerminalEvent::Key(named.unwrap_or(match name.starts_with("Ctrl-") {
        true => KeyEvent::new(Char(last.to_ascii_lowercase()), KeyModifiers::CONTROL),
        false => Char(last).into(),
    })))
}

pub struct Desk {
    pub app: App,
    operator: Operator,
    worker: Worker,
    terminal: Terminal<TestBackend>,
    /// What the app asked of the terminal, as opposed to the network.
    pub effects: Vec<Effect>,
    /// Every change fails with this, before it leaves.
    pub fault: Option<Fault>,
    pub frames: usize,
}

impl Desk {
    /// At 80x24, once the list has loaded.
    pub async fn at(operator: &Operator) -> Desk {
        Desk::with(operator, Setup { identity: operator.name().into(), read_only: operator.is_read_only(), ..setup() })
            .await
    }

    pub async fn with(operator: &Operator, setup: Setup) -> Desk {
        let mut desk = Desk {
            app: App::new(setup, operator.now()),
            operator: operator.clone(),
            worker: Worker::start(operator.clone()),
            terminal: Terminal::new(TestBackend::new(80, 24)).unwrap(),
            effects: Vec::new(),
            fault: None,
            frames: 0,
        };
        desk.pass(STEP * 2).await;
        desk
    }

    pub fn send(&mut self, event: Event) {
        for effect in self.app.update(event) {
            match (effect, self.fault.clone()) {
                (Effect::Ask(Request::Perform { operation, .. }), Some(fault)) => {
                    self.send(Event::Performed(*operation, Err(fault.into())))
                }
                (Effect::Ask(request), _) => self.worker.ask(request),
                (effect, _) => self.effects.push(effect),
            }
        }
        while self.app.has_work() {
            self.app.work();
        }
        if self.app.needs_drawing() {
            self.terminal.draw(|frame| nixie::app::draw(frame, &mut self.app)).unwrap();
            self.frames += 1;
        }
    }

    /// Lets virtual time pass.
    pub async fn pass(&mut self, length: Duration) {
        for _ in 0..length.div_duration_f32(STEP).ceil() as usize {
            let end = tokio::time::Instant::now() + STEP;
            while let Ok(event) = tokio::time::timeout_at(end, self.worker.next()).await {
                self.send(event);
            }
            self.send(Event::Tick(self.operator.now()));
        }
    }

    /// Keys with spaces between them, at a person's pace.
    pub async fn press(&mut self, keys: &str) {
        for name in keys.split(' ') {
            self.send(key(name));
            self.pass(STEP).await;
        }
    }

    pub fn write(&mut self, text: &str) {
        text.chars().for_each(|c| self.send(Event::Terminal(TerminalEvent::Key(KeyCode::Char(c).into()))));
    }

    pub fn paste(&mut self, text: &str) {
        self.send(Event::Terminal(TerminalEvent::Paste(text.into())));
    }

    pub fn point(&mut self, kind: MouseEventKind, column: u16, row: u16) {
        self.send(Event::Terminal(TerminalEvent::Mouse(MouseEvent {
            kind,
            column,
            row,
            modifiers: KeyModifiers::NONE,
        })));
    }

    pub fn resize(&mut self, columns: u16, rows: u16) {
        self.terminal.backend_mut().resize(columns, rows);
        self.send(Event::Terminal(TerminalEvent::Resize(columns, rows)));
    }

    pub fn buffer(&self) -> &Buffer {
        self.terminal.backend().buffer()
    }

    pub fn screen(&self) -> String {
        text_of(self.buffer())
    }

    #[track_caller]
    pub fn sees(&self, text: &str) {
        assert!(self.screen().contains(text), "{text:?} is not on the screen:\n{}", self.screen());
    }

    #[track_caller]
    pub fn does_not_see(&self, text: &str) {
        assert!(!self.screen().contains(text), "{text:?} is on the screen:\n{}", self.screen());
    }

    pub async fn until(&mut self, text: &str) {
        let started = tokio::time::Instant::now();
        while !self.screen().contains(text) && started.elapsed() < MINUTE * 3 {
            self.pass(STEP).await;
        }
        self.sees(text);
    }
}

pub fn text_of(buffer: &Buffer) -> String {
    let mut text = String::new();
    for row in buffer.content.chunks(buffer.area.width.into()) {
        let mut column = 0;
        while let Some(cell) = row.get(column) {
            text.push_str(cell.symbol());
            column += Span::raw(cell.symbol()).width().max(1);
        }
        text.truncate(text.trim_end_matches(' ').len());
        text.push('\n');
    }
    text
}
