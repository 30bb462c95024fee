//! One line of the screen. All text is made printable on its way in.

use std::fmt::Write;

use cyclometer_output::{printable, width};

/// Middle tones of the 256 colours, which read well on both dark and light.
const HUES: [u8; 6] = [74, 108, 179, 139, 73, 174];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Style {
    Plain,
    Faint,
    Bold,
    Inverse,
    /// That of the series with this index.
    Hue(usize),
    Warning,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Line {
    spans: Vec<(Style, String)>,
    width: usize,
}

impl Line {
    pub(super) fn of(style: Style, text: &str) -> Self {
        Self::default().text(style, text)
    }

    pub(super) fn width(&self) -> usize {
        self.width
    }

    pub(super) fn text(mut self, style: Style, text: &str) -> Self {
        let text = printable(text);
        self.width += width(&text);
        match self.spans.last_mut() {
            Some((last, span)) if *last == style => span.push_str(&text),
            _ => self.spans.push((style, text.into_owned())),
        }
        self
    }

    pub(super) fn gap(self, columns: usize) -> Self {
        self.text(Style::Plain, &" ".repeat(columns))
    }

    pub(super) fn pad_to(self, column: usize) -> Self {
        let gap = column.saturating_sub(self.width);
        self.gap(gap)
    }

    /// Takes exactly `columns`.
    pub(super) fn left(self, style: Style, text: &str, columns: usize) -> Self {
        let end = self.width + columns;
        self.text(style, &clip(text, columns)).pad_to(end)
    }

    /// Takes exactly `columns`.
    pub(super) fn right(self, style: Style, text: &str, columns: usize) -> Self {
        let text = clip(text, columns);
        self.gap(columns - width(&text)).text(style, &text)
    }

    pub(super) fn clipped(self, columns: usize) -> Self {
        if self.width <= columns {
            return self;
        }
        let mut line = Self::default();
        for (style, text) in self.spans {
            let room = columns - line.width;
            if width(&text) >= room {
                return line.text(style, &clip(&(text + "…"), room));
            }
            line = line.text(style, &text);
        }
        line
    }

    /// Appends the line with its escape sequences, and erases the rest of `columns`.
    pub(crate) fn paint(&self, frame: &mut String, columns: usize, has_colour: bool) {
        for (style, text) in &self.spans {
            let _ = match style {
                Style::Faint => write!(frame, "\x1b[2m{text}\x1b[m"),
                Style::Bold => write!(frame, "\x1b[1m{text}\x1b[m"),
                Style::Inverse => write!(frame, "\x1b[7m{text}\x1b[m"),
                Style::Hue(index) if has_colour => {
                    write!(frame, "\x1b[38;5;{}m{text}\x1b[m", HUES[index % HUES.len()])
                }
                Style::Warning if has_colour => write!(frame, "\x1b[33m{text}\x1b[m"),
                _ => frame.write_str(text),
            };
        }
        // In the last column, erasing would take the letter just written.
        if self.width < columns {
            frame.push_str("\x1b[K");
        }
    }

    #[cfg(test)]
    pub(crate) fn plain(&self) -> String {
        self.spans.iter().map(|(_, text)| text.as_str()).collect()
    }
}

/// The columns that `text` takes once it is printable.
pub(super) fn measure(text: &str) -> usize {
    width(&printable(text))
}

/// At most `columns` wide, with `…` for what is left out.
pub(super) fn clip(text: &str, columns: usize) -> String {
    let text = printable(text);
    if width(&text) <= columns {
        return text.into_owned();
    }
    let mut used = 1;
    let fits = |letter: &char| {
        used += width(letter.encode_utf8(&mut [0; 4]));
        used <= columns
    };
    text.chars().take_while(fits).chain((columns > 0).then_some('…')).collect()
}

/// Breaks between words, and within one that is longer than a line.
pub(super) fn wrap(text: &str, columns: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in printable(text).split(' ') {
        match lines.last_mut().filter(|line| width(line) + 1 + width(word) <= columns) {
            Some(line) => line.extend([" ", word]),
            None => lines.extend(Vec::from_iter(word.chars()).chunks(columns.max(1)).map(String::from_iter)),
        }
    }
    lines
}
