//! The peer: exploratory graph analysis in R.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::Result;

/// EGA's communities for one file, and the time of its calls.
pub struct Ega {
    pub clusters: Vec<u64>,
    pub seconds: f64,
}

impl Ega {
    pub fn run(rscript: &Path, file: &Path) -> Result<Self> {
        let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/peers/ega.R");
        let output = Command::new(rscript).arg(script).arg(file).output();
        let output =
            output.map_err(|error| format!("{} could not be run: {error}", rscript.display()))?;
        if !output.status.success() {
            return Err(format!("EGA failed: {}", String::from_utf8_lossy(&output.stderr)).into());
        }
        let result: Value = serde_json::from_slice(&output.stdout)?;
        let clusters = serde_json::from_value(result["clusters"].clone())?;
        Ok(Self {
            clusters,
            seconds: result["seconds"].as_f64().ok_or("EGA gave no time")?,
        })
    }

    pub fn n_traits(&self) -> usize {
        self.clusters.iter().max().map_or(0, |&most| most as usize)
    }
}
