//! Textbook statistics: shares, confidence intervals, F1 and the area under the ROC curve.

/// `part` as a share of `whole`. Returns `None` if `whole` is 0.
pub fn share(part: u32, whole: u32) -> Option<f64> {
    if whole == 0 {
        return None;
    }
    Some(f64::from(part) / f64::from(whole))
}

/// Wilson's 95% confidence interval for the share of `hits` in `sample`.
pub fn wilson_interval(hits: u32, sample: u32) -> Option<(f64, f64)> {
    const Z: f64 = 1.96;
    let share = share(hits, sample)?;
    let sample = f64::from(sample);
    let middle = share + Z * Z / (2.0 * sample);
    let spread = Z * (share * (1.0 - share) / sample + (Z / (2.0 * sample)).powi(2)).sqrt();
    let scale = 1.0 + Z * Z / sample;
    let low = ((middle - spread) / scale).max(0.0);
    let high = ((middle + spread) / scale).min(1.0);
    Some((low, high))
}

/// The harmonic mean of precision (`hits` of `shown`) and recall (`hits` of `wanted`).
pub fn f1(hits: usize, shown: usize, wanted: usize) -> f64 {
    2.0 * hits as f64 / (shown + wanted).max(1) as f64
}

/// The chance that a right item has a higher score than a wrong one. A tie counts half.
pub fn ranking_auc(mut scored: Vec<(f64, bool)>) -> Option<f64> {
    scored.sort_by(|(a, _), (b, _)| a.total_cmp(b));
    let mut wins = 0.0;
    let mut right = 0.0;
    let mut wrong = 0.0;
    for tied in scored.chunk_by(|(a, _), (b, _)| a == b) {
        let tied_right = tied.iter().filter(|(_, is_right)| *is_right).count() as f64;
        let tied_wrong = tied.len() as f64 - tied_right;
        wins += tied_right * (wrong + tied_wrong / 2.0);
        right += tied_right;
        wrong += tied_wrong;
    }
    let pairs = right * wrong;
    if pairs > 0.0 {
        Some(wins / pairs)
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn interval_and_auc_have_their_textbook_values() {
        assert_eq!(
            wilson_interval(8, 10)
                .map(|(low, high)| format!("{low:.3} {high:.3}"))
                .unwrap(),
            "0.490 0.943"
        );
        assert_eq!(
            ranking_auc(vec![(0.9, true), (0.5, true), (0.5, false), (0.1, false)]),
            Some(0.875)
        );
    }
}
