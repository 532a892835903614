//! The TUI's own work, from an event to a drawn frame of 160x48, with no network.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crossterm::event::{Event as TerminalEvent, KeyCode};
use nixie::app::{App, Effect, Event, OpenRecord, Report, Request, Setup, Topic};
use nixie_core::config::Config;
use nixie_core::text::thousands;
use nixie_core::time::DAY;
use nixie_core::wire::format::{decode, encode};
use nixie_core::wire::message::MAX_BYTES;
use nixie_engine::operator::{Feed, FullRecord, Update};
use nixie_tests::world::START;
use ratatui::Terminal;
use ratatui::backend::TestBackend;

use crate::measure::{heading, percentile, row, show};
use crate::samples::{document, record, summary};

struct Screen {
    app: App,
    terminal: Terminal<TestBackend>,
    config: Arc<Config>,
    effects: Vec<Effect>,
}

impl Screen {
    fn new() -> Screen {
        let (stack, region, identity, zone) = ("bench".into(), "local".into(), "bench".into(), jiff::tz::TimeZone::UTC);
        let setup = Setup { stack, region, profile: None, identity, demo: false, read_only: false, colour: true, zone };
        let config = Arc::new(Config::parse(&nixie_sample::story::config("http://127.0.0.1:1")).unwrap());
        let terminal = Terminal::new(TestBackend::new(160, 48)).unwrap();
        let mut screen = Screen { app: App::new(setup, START), terminal, config: config.clone(), effects: Vec::new() };
        screen.send(Event::Polled(Topic::Config, Ok(Report::Config(config))));
        screen
    }

    /// Until its whole result is on the screen.
    fn send(&mut self, event: Event) -> Duration {
        let started = Instant::now();
        self.effects = self.app.update(event);
        while self.app.has_work() {
            self.app.work();
        }
        self.terminal.draw(|frame| nixie::app::draw(frame, &mut self.app)).unwrap();
        started.elapsed()
    }

    fn press(&mut self, key: KeyCode) -> Duration {
        self.send(Event::Terminal(TerminalEvent::Key(key.into())))
    }

    /// The slowest of the keys.
    fn write(&mut self, text: &str) -> Duration {
        text.chars().map(|c| self.press(if c == '\n' { KeyCode::Enter } else { KeyCode::Char(c) })).max().unwrap()
    }

    #[track_caller]
    fn sees(&self, text: &str) {
        let screen = self.terminal.backend().to_string();
        assert!(screen.contains(text), "{text} is not on the screen:\n{screen}");
    }
}

pub fn run() {
    let columns = [
        "Key to frame, p99",
        "Behind a loading page, p99",
        "Filter by word",
        "By field",
        "By 500 pasted values",
        "Regroup",
        "Sort",
        "Act on all",
    ];
    heading("Open records", &columns);
    for size in [1000, 100_000, 1_000_000] {
        let mut screen = Screen::new();
        let mut loading = Vec::new();
        for first in (0..size).step_by(Feed::LOT) {
            let at = |n: usize| START - DAY + Duration::from_millis((n * 7919 % size * 50) as u64);
            let page: Vec<_> =
                (first..size.min(first + Feed::LOT)).map(|n| decode(&encode(&summary(n, at(n)))).unwrap()).collect();
            // At worst a key arrives just as a page begins to be taken in.
            let started = Instant::now();
            screen.app.update(Event::Feed(Ok(Update::Loaded(page))));
            loading.push(started.elapsed() + screen.press(KeyCode::Down));
        }
        screen.send(Event::Feed(Ok(Update::Complete)));
        screen.sees(&format!("{} open", thousands(size)));
        let keys = [KeyCode::Down, KeyCode::PageDown, KeyCode::End, KeyCode::PageUp, KeyCode::Home].into_iter().cycle();
        let keys = keys.take(1000).map(|key| screen.press(key)).collect();
        let mut slowest_filter = |texts: &[&str]| {
            let filter = |text: &&str| screen.write(&format!("/{text}")).max(screen.press(KeyCode::Esc));
            texts.iter().map(filter).max().unwrap()
        };
        let by_word = slowest_filter(&["zebra", "already taken", "409", "Åsele", "-e7a,request"]);
        let by_field = slowest_filter(&["subject:S-1042", "transaction-type:insert status:4xx"]);
        let subjects: Vec<_> = (0..500).map(|n| format!("S-{}", 1000 + n * 7)).collect();
        screen.write("/");
        let pasted = screen.send(Event::Terminal(TerminalEvent::Paste(format!("subject:{}", subjects.join(",")))));
        screen.press(KeyCode::Esc);
        let regroup = screen.write("2");
        screen.sees("of form A");
        let sort = screen.write("1sjj\n");
        screen.sees("by cause");
        let act = screen.write("ar");
        screen.sees(&format!("Resend {} records", thousands(size)));
        let times = [percentile(keys, 99), percentile(loading, 99), by_word, by_field, pasted, regroup, sort, act];
        row(&thousands(size), times.map(show));
    }
    large_document();
}

fn large_document() {
    let (mut screen, body) = (Screen::new(), document(MAX_BYTES - 100));
    let record = record(summary(7, START), &body);
    screen.send(Event::Feed(Ok(Update::Loaded(vec![record.summary.clone()]))));
    let number = screen
        .effects
        .iter()
        .find_map(|effect| if let Effect::Ask(Request::Open { number, .. }) = effect { Some(*number) } else { None });
    let full = FullRecord { record, history: Vec::new(), body, original: None, attributes: Default::default() };
    let started = Instant::now();
    let reading = OpenRecord::new(full, &screen.config);
    let open =
        started.elapsed() + screen.send(Event::Opened(number.unwrap(), Ok(Box::new(reading)))) + screen.write("\n");
    let search = screen.write("/ITEM_20000\n");
    screen.sees("ITEM_20000");
    let form = screen.write("e");
    screen.press(KeyCode::Down);
    let edit = screen.write("42");
    screen.sees("\"42\"");
    heading("A one-line 1 MiB document", &["Slowest key"]);
    for (label, time) in [("Open", open), ("Search", search), ("Open the form", form), ("Edit, with its diff", edit)] {
        row(label, [show(time)]);
    }
}
