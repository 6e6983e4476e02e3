//! A table as HTML, Markdown, LaTeX and CSV. Users' text stays text in each.

use super::markup::{escape, paragraph};
use crate::Table;
use crate::table::Cell;
use crate::text::one_line;

/// A table with more columns is set in smaller type.
const WIDE: usize = 14;
/// A column with longer texts wraps them.
const LONG_TEXT: usize = 28;

impl Table {
    /// Each row's cells as they are shown, after `convert`.
    fn lines(&self, convert: impl Fn(&Cell) -> String) -> Vec<Vec<String>> {
        let headings: Vec<Cell> = self.headings.iter().map(Cell::text).collect();
        let rows = [&headings].into_iter().chain(&self.rows);
        rows.map(|row| row.iter().map(&convert).collect()).collect()
    }

    fn is_long(&self, column: usize) -> bool {
        let is_long = |row: &Vec<Cell>| matches!(&row[column], Cell::Text(text) if text.chars().count() > LONG_TEXT);
        self.rows.iter().any(is_long)
    }

    /// A `table` element, with its title and its note. Loadings are shaded by their size.
    pub fn to_html(&self) -> String {
        let class = |(column, is_text): (usize, bool)| match is_text {
            true if self.is_long(column) => " class=\"text long\"",
            true => " class=\"text\"",
            false => "",
        };
        let classes: Vec<&str> = self
            .text_columns()
            .into_iter()
            .enumerate()
            .map(class)
            .collect();
        let mut html = String::new();
        if !self.title.is_empty() {
            html += &format!("<h3>{}</h3>\n", escape(&self.title));
        }
        html += &paragraph(&self.note);
        let size = if self.headings.len() > WIDE {
            " dense"
        } else {
            ""
        };
        html += &format!("<div class=\"wide{size}\"><table>\n<thead><tr>");
        for (heading, class) in self.headings.iter().zip(&classes) {
            html += &format!("<th{class}>{}</th>", escape(heading));
        }
        html += "</tr></thead>\n";
        for row in &self.rows {
            html += "<tr>";
            for (cell, class) in row.iter().zip(&classes) {
                html += &format!("<td{class}{}>{}</td>", shade(cell), escape(&cell.shown()));
            }
            html += "</tr>\n";
        }
        html + "</table></div>\n"
    }

    /// A pipe table, with its title above it and its note below.
    ///
    /// ```
    /// use sparse_mirt::{explore, simulate::Design};
    ///
    /// let table = explore(&Design::block(500, 2).simulate(1)?.responses, 2)?.loadings_table(None)?;
    /// assert!(table.to_markdown().contains("| Item | T1 | T2 | h² |"));
    /// assert!(table.to_latex().contains(r"Item & T1 & T2 & h\textsuperscript{2} \\"));
    /// # Ok::<(), sparse_mirt::Error>(())
    /// ```
    pub fn to_markdown(&self) -> String {
        let mut lines = self.lines(|cell| match cell {
            Cell::Text(text) => markdown(text),
            number => number.shown(),
        });
        let rule = |is_text: bool| if is_text { ":--" } else { "--:" }.to_owned();
        lines.insert(1, self.text_columns().into_iter().map(rule).collect());
        let rows: String = lines
            .iter()
            .map(|cells| format!("| {} |\n", cells.join(" | ")))
            .collect();
        let note = format!("\n{}\n", markdown(&self.note));
        format!(
            "**{}**\n\n{rows}{}",
            markdown(&self.title),
            if self.note.is_empty() { "" } else { &note }
        )
    }

    /// A `longtable` with its caption and its note, which may run over pages. It needs the packages
    /// `booktabs` and `longtable`.
    pub fn to_latex(&self) -> String {
        let lines = self.lines(|cell| match cell {
            Cell::Text(text) => latex(text),
            number => latex(&number.shown()).replace('-', "$-$"),
        });
        let alignment = |(column, is_text): (usize, bool)| match is_text {
            true if self.is_long(column) => "p{0.3\\linewidth}",
            true => "l",
            false => "r",
        };
        let columns: String = self
            .text_columns()
            .into_iter()
            .enumerate()
            .map(alignment)
            .collect();
        let line = |cells: &Vec<String>| format!("{} \\\\\n", cells.join(" & "));
        let head = format!("\\toprule\n{}\\midrule\n", line(&lines[0]));
        let body: String = lines[1..].iter().map(line).collect();
        format!(
            "\\begin{{longtable}}{{{columns}}}\n\\caption{{{}}} \\\\\n{head}\\endfirsthead\n{head}\\endhead\n\
             {body}\\bottomrule\n\\end{{longtable}}\n\\noindent{{\\footnotesize {}}}\n",
            latex(&self.title),
            latex(&self.note)
        )
    }

    /// The headings and the rows. Standard errors get columns of their own, and zeros are written.
    #[cfg(feature = "csv")]
    pub fn to_csv(&self) -> String {
        use super::export::{text, write};
        let has_errors = |column: usize| {
            self.rows
                .iter()
                .any(|row| matches!(row[column], Cell::Loading(_, Some(_))))
        };
        let has_errors: Vec<bool> = (0..self.headings.len()).map(has_errors).collect();
        let mut header = Vec::new();
        for (heading, has_errors) in self.headings.iter().zip(&has_errors) {
            header.push(text(heading));
            header.extend(has_errors.then(|| format!("SE {heading}")));
        }
        let row = |row: &Vec<Cell>| {
            let mut cells = Vec::new();
            for (cell, has_errors) in row.iter().zip(&has_errors) {
                let (value, error) = match cell {
                    Cell::Loading(value, error) => (
                        Cell::number(*value, 3).shown(),
                        error.filter(|_| *value != 0.0),
                    ),
                    Cell::Text(words) => (text(words), None),
                    number => (number.shown(), None),
                };
                cells.push(value);
                cells.extend(has_errors.then(|| Cell::number(error, 3).shown()));
            }
            cells
        };
        write(header, self.rows.iter().map(row))
    }
}

/// Blue for a positive loading and orange for a negative one, light enough for dark text.
fn shade(cell: &Cell) -> String {
    const DEEPEST: f64 = 0.5;
    match *cell {
        Cell::Loading(value, _) if value != 0.0 => {
            let colour = if value > 0.0 {
                "0,114,178"
            } else {
                "230,120,0"
            };
            format!(
                " style=\"background:rgba({colour},{:.2})\"",
                DEEPEST * value.abs().min(1.0)
            )
        }
        _ => String::new(),
    }
}

fn markdown(text: &str) -> String {
    let mut escaped = String::new();
    for letter in one_line(text).trim().chars() {
        match letter {
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            '&' => escaped += "&amp;",
            // With these escaped, no bare address becomes a link either.
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' | '^' | '#' | '@' | ':' | '{'
            | '}' => {
                escaped.extend(['\\', letter]);
            }
            _ => escaped.push(letter),
        }
    }
    escaped.replace("www.", "www\\.")
}

fn latex(text: &str) -> String {
    let mut escaped = String::new();
    for letter in one_line(text).chars() {
        match letter {
            '\\' => escaped += "\\textbackslash{}",
            '~' => escaped += "\\textasciitilde{}",
            '^' => escaped += "\\textasciicircum{}",
            '<' => escaped += "\\textless{}",
            '>' => escaped += "\\textgreater{}",
            '|' => escaped += "\\textbar{}",
            '²' => escaped += "\\textsuperscript{2}",
            '&' | '%' | '$' | '#' | '_' | '{' | '}' => escaped.extend(['\\', letter]),
            // At the start of a row these would be read as options of the line break before it.
            '[' | '*' => escaped.extend(['{', letter, '}']),
            _ => escaped.push(letter),
        }
    }
    escaped
}
