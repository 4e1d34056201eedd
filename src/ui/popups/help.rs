//! Every key and every glyph.

use crate::{
    page::{Line, Page, Tone},
    rollout::{Phase, wording::look},
    ui::{
        context::Context,
        keys::{BINDINGS, Command, Section, binding},
    },
};

pub fn page(here: &[(Command, &'static str)], cx: &Context) -> Page {
    let mut page = Page::titled(Line::of(Tone::Strong, "Help"));
    let row = |page: &mut Page, keys: String, words: &str| {
        page.cells(vec![Line::of(Tone::Accent, format!("  {keys:<17}")), Line::plain(words)])
    };
    let command = |page: &mut Page, command, words: &str| {
        let keys = cx.dashboard.keymap.keys(command).collect::<Vec<_>>().join(" ");
        if let Some((keys, words)) = crate::ui::keys::fixed(command) {
            row(page, keys, words)
        } else if !keys.is_empty() {
            row(page, keys, if words.is_empty() { binding(command).help } else { words })
        }
    };
    page.heading("On this screen");
    here.iter().for_each(|(each, words)| command(&mut page, *each, words));
    page.heading("Glyphs");
    page.line(Line::plain("  ").then(look::legend()));
    let phases = [Phase::Stuck, Phase::Paused, Phase::Waiting, Phase::Progressing, Phase::Complete]
        .map(|phase| look::labelled(look::phase(phase), phase.word()));
    page.line(Line::plain("  ").then(Line::join(phases, "  ")));
    page.text(Tone::Plain, "  › the cursor  * marked  ▸ folded rows  ~ an estimate  ! a warning");
    let sections = [
        (Section::Moving, "Moving around"),
        (Section::Fleet, "The fleet"),
        (Section::Lists, "Lists and rows"),
        (Section::Rollout, "The selected rollout"),
        (
            Section::Acting,
            if cx.dashboard.operator.is_some() {
                "Actions, each shown before it is written"
            } else {
                "Actions, which need `rollscope control`"
            },
        ),
        (Section::Upkeep, "The selected cluster or drift"),
    ];
    for (section, title) in
        sections.into_iter().chain(cx.dashboard.reconciler.iter().map(|_| (Section::Reconciler, "The reconciler")))
    {
        page.heading(title);
        BINDINGS
            .iter()
            .filter(|binding| binding.section == section)
            .for_each(|binding| command(&mut page, binding.command, ""));
    }
    page.heading("Your own commands");
    cx.dashboard.keymap.own.iter().enumerate().for_each(|(at, own)| command(&mut page, Command::Own(at), &own.name));
    for panel in &cx.dashboard.panels {
        page.heading(format!("The {}", panel.name()));
        panel.keys().iter().for_each(|key| {
            row(&mut page, if key.key == ' ' { "space".to_owned() } else { key.key.to_string() }, key.label)
        });
    }
    if cx.is_demo() {
        row(&mut page, ":tour".to_owned(), "end the tour, or start it again");
    }
    page
}
