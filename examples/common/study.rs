//! The key, and the files that a study writes.

use std::path::{Path, PathBuf};

use sparse_mirt::data::Key;
use sparse_mirt::report::{self, Report};
use sparse_mirt::{Error, Fit, Responses, Result};

use super::{Input, print, show, write};

#[derive(clap::Args)]
pub struct Study {
    /// A table with the columns item and scale, and perhaps sign and wording. It names the traits,
    /// sets their directions, and is held against what is found.
    #[arg(long, value_name = "KEY.csv", requires = "responses")]
    pub key: Option<PathBuf>,
    /// Also print the slopes and intercepts on the logit scale.
    #[arg(long)]
    slopes: bool,
    /// Write a report with reliabilities, fit and pictures.
    #[arg(long, value_name = "OUT")]
    html: Option<PathBuf>,
    /// Write the report's tables into this folder, each as CSV, Markdown and LaTeX.
    #[arg(long, value_name = "FOLDER")]
    tables: Option<PathBuf>,
    /// Write each person's trait scores, sum scores and signs of careless answering as CSV.
    #[arg(long, value_name = "OUT")]
    scores: Option<PathBuf>,
    /// Write the model in the form that `Parameters::load` reads.
    #[arg(long, value_name = "OUT")]
    save: Option<PathBuf>,
}

impl Study {
    pub fn read_key(&self, input: &Input) -> Result<Option<Key>> {
        self.key
            .as_ref()
            .map(|path| input.reader().read_key(path))
            .transpose()
    }

    pub fn wants_report(&self) -> bool {
        self.html.is_some()
    }

    pub fn print(&self, fit: &Fit) {
        print(fit);
        if self.slopes {
            print(fit.parameters());
        }
        if let Some(comparison) = fit.key_comparison() {
            print(comparison);
        }
    }

    /// `source` is the file of the responses.
    pub fn write(
        &self,
        fit: &Fit,
        responses: &Responses,
        report: Report,
        source: Option<&Path>,
    ) -> Result<()> {
        write(self.save.as_deref(), || Ok(fit.parameters().to_json()))?;
        write(self.scores.as_deref(), || {
            report::persons_csv_with(fit, responses, show)
        })?;
        let name = source
            .and_then(Path::file_name)
            .map_or("simulated data".into(), |name| name.to_string_lossy());
        let report = report
            .title(format!("Item structure of {name}"))
            .responses(responses)
            .progress(show);
        write(self.html.as_deref(), || report.to_html())?;
        self.tables
            .as_ref()
            .map_or(Ok(()), |folder| write_tables(folder, &report))
    }
}

fn write_tables(folder: &Path, report: &Report) -> Result<()> {
    std::fs::create_dir_all(folder).map_err(|source| Error::Io {
        path: folder.to_owned(),
        source,
    })?;
    for (name, table) in report.tables()?.iter() {
        for (extension, text) in [
            ("csv", table.to_csv()),
            ("md", table.to_markdown()),
            ("tex", table.to_latex()),
        ] {
            write(Some(&folder.join(name).with_extension(extension)), || {
                Ok(text)
            })?;
        }
    }
    Ok(())
}
