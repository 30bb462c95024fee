//! The pane of the hottest functions.

use super::Size;
use super::line::{Line, Style, measure};
use crate::top::functions::{Hot, WINDOW};

const BAR_WIDTH: usize = 10;

pub(super) fn draw(hot: &Hot, size: Size) -> Vec<Line> {
    let faint = |text: String| Line::of(Style::Faint, &text);
    let mut lines = Vec::new();
    match hot {
        Err(reason) => {
            lines.push(faint(format!(" – functions: {}", reason.text())));
            lines.extend(reason.remedy().map(|remedy| faint(format!("   remedy: {remedy}"))));
        }
        Ok(ranking) => {
            let more = if ranking.notes.is_empty() { "" } else { ", with limits (w)" };
            let (samples, seconds) = (ranking.samples, WINDOW.as_secs());
            lines.push(faint(format!(" functions, by {samples} samples in the last {seconds} s{more}")));
            let functions = &ranking.functions[..ranking.functions.len().min(size.height.saturating_sub(1))];
            let longest_module =
                functions.iter().map(|(function, _)| measure(&function.module)).max().unwrap_or(0);
            let (bar_width, module_width) =
                if size.width >= 60 { (BAR_WIDTH, longest_module.min(size.width / 4)) } else { (0, 0) };
            let name_width = size.width.saturating_sub(9 + bar_width + module_width + 4);
            for (function, own) in functions {
                let share = *own as f64 / samples as f64;
                let bar = "━".repeat((share * bar_width as f64).ceil() as usize);
                let line = Line::default().right(Style::Plain, &format!("≈{:.1}%", share * 100.0), 8).gap(1);
                let line = line.left(Style::Hue(0), &bar, bar_width).gap(1).left(
                    Style::Plain,
                    &function.name,
                    name_width,
                );
                lines.push(line.gap(2).right(Style::Faint, &function.module, module_width));
            }
        }
    }
    lines.truncate(size.height);
    lines
}
