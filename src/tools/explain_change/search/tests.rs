//! Changes planted in four regions and three devices, whose causes and sizes are known.

use super::*;
use crate::tools::explain_change::{segments::Term, statistics::Moments};

const REGION: usize = 0;
const DEVICE: usize = 1;

fn term(dimension: usize, value: u8) -> Term {
    (dimension, Some(value.to_string()))
}

/// `cell` gives the rows of one region and device.
fn segments(cell: impl Fn(u8, u8) -> Tally) -> Segments {
    let mut segments = Segments::default();
    for (region, device) in (0..4).flat_map(|region| (0..3).map(move |device| (region, device))) {
        let tally = cell(region, device);
        let region = term(REGION, region);
        let device = term(DEVICE, device);
        segments.all = segments.all + tally;
        for segment in [vec![region.clone()], vec![device.clone()], vec![region, device]] {
            let before = segments.get(&segment).unwrap_or_default();
            segments.insert(segment, before + tally);
        }
    }
    segments
}

/// Each cell had 1,000 rows, and `current` gives how many it has.
fn counts(current: impl Fn(u8, u8) -> f64) -> Segments {
    let rows = |rows| Moments { rows, sum: rows, squares: rows };
    segments(|region, device| Tally {
        baseline: rows(1000.0),
        current: rows(current(region, device)),
    })
}

/// So many values around `mean`, with a variance of 4.
fn values(rows: f64, mean: f64) -> Moments {
    Moments { rows, sum: rows * mean, squares: rows * (mean * mean + 4.0) }
}

/// Each driver, with its effects within and by mix to three decimals.
fn drivers(segments: &Segments, model: Model, most: usize) -> Vec<(Segment, f64, f64)> {
    let rounded = |effect: f64| (effect * 1000.0).round() / 1000.0;
    let found = search(segments, model, most).drivers.into_iter();
    found.map(|it| (it.part.segment, rounded(it.effect.within), rounded(it.effect.mix))).collect()
}

#[test]
fn a_change_in_one_region_is_put_down_to_that_region() {
    let segments = counts(|region, _| if region == 2 { 2000.0 } else { 1000.0 });
    assert_eq!(drivers(&segments, Model::Count, 5), [(vec![term(REGION, 2)], 3000.0, 0.0)]);
}

#[test]
fn a_change_in_one_cell_is_put_down_to_the_pair() {
    let segments = counts(|region, device| if (region, device) == (1, 2) { 200.0 } else { 1000.0 });
    let pair = vec![term(REGION, 1), term(DEVICE, 2)];
    assert_eq!(drivers(&segments, Model::Count, 5), [(pair, -800.0, 0.0)]);
}

#[test]
fn two_causes_come_largest_first_up_to_the_most_that_are_wanted() {
    let segments = counts(|region, _| [1000.0, 1600.0, 1000.0, 2000.0][usize::from(region)]);
    let both = [(vec![term(REGION, 3)], 3000.0, 0.0), (vec![term(REGION, 1)], 1800.0, 0.0)];
    assert_eq!(drivers(&segments, Model::Count, 5), both);
    assert_eq!(drivers(&segments, Model::Count, 1), both[..1]);
}

#[test]
fn an_even_change_and_noise_have_no_driver() {
    let even = counts(|_, _| 1500.0);
    // A count of 1,000 varies by 32, so these are all within one standard deviation.
    let noisy = counts(|region, device| 985.0 + 10.0 * f64::from((region + device) % 5));
    for segments in [even, noisy] {
        let findings = search(&segments, Model::Count, 5);
        assert!(findings.drivers.is_empty() && findings.offset.is_none());
    }
}

#[test]
fn movements_that_cancel_are_named_but_are_no_drivers() {
    let segments = counts(|region, _| [1510.0, 500.0, 1000.0, 1000.0][usize::from(region)]);
    let findings = search(&segments, Model::Count, 5);
    assert!(findings.drivers.is_empty());
    assert!([vec![term(REGION, 0)], vec![term(REGION, 1)]].contains(&findings.offset.unwrap()));
}

#[test]
fn a_mean_moves_by_a_segments_own_change_times_its_share_of_the_rows() {
    let segments = segments(|region, _| Tally {
        baseline: values(1000.0, 10.0),
        current: values(1000.0, if region == 0 { 20.0 } else { 10.0 }),
    });
    assert_eq!(drivers(&segments, Model::Mean, 5), [(vec![term(REGION, 0)], 2.5, 0.0)]);
}

#[test]
fn a_mean_moves_by_mix_when_an_unusual_segment_grows() {
    // The region goes from a quarter of the rows to half, and so the mean from 32.5 to 55.
    let segments = segments(|region, _| match region {
        0 => Tally { baseline: values(1000.0, 100.0), current: values(3000.0, 100.0) },
        _ => Tally { baseline: values(1000.0, 10.0), current: values(1000.0, 10.0) },
    });
    assert_eq!(drivers(&segments, Model::Mean, 5), [(vec![term(REGION, 0)], 0.0, 22.5)]);
}

#[test]
fn a_new_key_that_marks_as_many_rows_as_came_is_not_their_cause() {
    // One region gains 2,000 rows. A new key marks a sixth of the rows of each, which are as many.
    let rows = |rows| Moments { rows, sum: rows, squares: rows };
    let mut segments = segments(|region, key| {
        let (before, after) = if region == 0 { (200.0, 2200.0) } else { (3000.0, 3000.0) };
        let (before, after) =
            [(before, after * 5.0 / 6.0), (0.0, after / 6.0), (0.0, 0.0)][usize::from(key)];
        Tally { baseline: rows(before), current: rows(after) }
    });
    segments.keys.insert(DEVICE);
    assert_eq!(drivers(&segments, Model::Count, 5), [(vec![term(REGION, 0)], 2000.0, 0.0)]);
}

#[test]
fn rows_that_moved_between_devices_of_one_region_name_no_pair() {
    // The region has most of the rows, so the others say little of how rows grew in general.
    let rows = |rows| Moments { rows, sum: rows, squares: rows };
    let segments = segments(|region, device| {
        let (before, after) = match (region, device) {
            (0, 0) => (6000.0, 5200.0),
            (0, _) => (6000.0, 6220.0),
            _ => (1000.0, 1000.0),
        };
        Tally { baseline: rows(before), current: rows(after) }
    });
    let found = drivers(&segments, Model::Count, 5);
    assert!(found.iter().all(|(segment, ..)| segment.len() == 1), "{found:?}");
}

#[test]
fn a_few_rare_events_in_one_pair_are_no_driver_of_a_rate_that_did_not_move() {
    let rate = |rows, events| Moments { rows, sum: events, squares: events };
    let segments = segments(|region, device| match (region, device) {
        (0, 0) => Tally { baseline: rate(8.0, 0.0), current: rate(8.0, 8.0) },
        _ => Tally { baseline: rate(100.0, 5.0), current: rate(100.0, 5.0) },
    });
    assert_eq!(drivers(&segments, Model::Mean, 5), []);
}
