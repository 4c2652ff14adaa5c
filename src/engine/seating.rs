//! Who sits where, and who sits out. Pure.

use std::collections::BTreeSet;

use crate::config::{CrossModel, Pack};
use crate::model::{Family, ReviewerName, Seat};
use crate::store::Leads;

/// The packs that lead the seats of a detected panel.
pub const LEADS: [&str; 3] = ["security", "correctness", "performance"];

/// The seats of a detected panel, as (name, agent, pack). Seats in `kept` or in `leads` keep their
/// packs.
///
/// Each agent sits once, led by a different pack. One alone sits three times.
pub fn deal(agents: &[String], kept: &[Seat], leads: &Leads) -> Vec<(String, String, String)> {
    let places: Vec<(String, &String)> = match agents {
        [only] => ["", "-2", "-3"]
            .iter()
            .map(|suffix| (format!("{only}{suffix}"), only))
            .collect(),
        _ => agents.iter().map(|agent| (agent.clone(), agent)).collect(),
    };
    let pack_of = |name: &str| {
        let seated = kept
            .iter()
            .find(|seat| seat.name.as_str() == name)
            .map(|seat| &seat.pack);
        seated
            .or(leads.get(name).map(|(pack, _)| pack))
            .map(String::as_str)
    };
    let taken: Vec<&str> = places
        .iter()
        .filter_map(|(name, _)| pack_of(name))
        .collect();
    let mut free = LEADS
        .into_iter()
        .filter(|pack| !taken.contains(pack))
        .chain(LEADS.into_iter().cycle());
    let seat = |(name, agent): &(String, &String)| {
        Some((
            name.clone(),
            (*agent).clone(),
            pack_of(name).or_else(|| free.next())?.to_owned(),
        ))
    };
    places.iter().filter_map(seat).collect()
}

/// The seats of the council, as (name, voter, pack). The voters take the packs in turn, but for
/// those that are `kept`.
///
/// With more voters than packs, the packs go round again, so that no voter is left without a seat.
pub fn council(voters: &[String], kept: &[Seat]) -> Vec<(String, String, String)> {
    let seat = |(pack, voter): (&str, &String)| {
        let name = |voter: &str| format!("{voter}-{pack}");
        let voter = voters
            .iter()
            .find(|voter| kept.iter().any(|seat| seat.name.as_str() == name(voter)))
            .unwrap_or(voter);
        (name(voter), voter.clone(), pack.to_owned())
    };
    let first_round = Pack::COUNCIL.into_iter().zip(voters.iter().cycle());
    let mut seats: Vec<(String, String, String)> = first_round.map(seat).collect();
    let unseated: Vec<&String> = voters
        .iter()
        .filter(|voter| seats.iter().all(|seat| seat.1 != **voter))
        .collect();
    for (voter, pack) in unseated.into_iter().zip(Pack::COUNCIL.into_iter().cycle()) {
        seats.push((format!("{voter}-{pack}"), voter.clone(), pack.to_owned()));
    }
    seats
}

/// Benches the voters of the author's families, as far as `mode` and the reviewers that have
/// `failed` allow.
pub fn bench(seats: &mut [Seat], authors: &[Family], mode: CrossModel, failed: &[ReviewerName]) {
    let is_kin = |seat: &Seat| seat.voter && seat.is_of(authors);
    let others = || seats.iter().filter(|seat| seat.voter && !is_kin(seat));
    let families: BTreeSet<_> = others().map(|seat| &seat.family).collect();
    let sits_out = match mode {
        CrossModel::Require => true,
        CrossModel::Prefer => {
            families.len() >= 2 && !others().any(|seat| failed.contains(&seat.name))
        }
        CrossModel::Off => false,
    };
    for seat in seats.iter_mut().filter(|seat| is_kin(seat)) {
        seat.benched = seat
            .family
            .as_ref()
            .filter(|_| sits_out)
            .map(|family| format!("a model of its family, {family}, wrote the change"));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::review::testing::voter;

    fn dealt(agents: &[&str], kept: &[Seat]) -> Vec<String> {
        let agents: Vec<String> = agents.iter().map(|agent| agent.to_string()).collect();
        deal(&agents, kept, &Leads::new())
            .into_iter()
            .map(|(name, _, pack)| format!("{name} {pack}"))
            .collect()
    }

    #[test]
    fn agents_get_different_packs_and_a_lone_one_sits_three_times() {
        assert_eq!(
            dealt(&["claude", "codex"], &[]),
            ["claude security", "codex correctness"]
        );
        let survivor = Seat {
            pack: "correctness".into(),
            ..voter("codex", "openai")
        };
        assert_eq!(
            dealt(&["codex"], &[survivor]),
            [
                "codex correctness",
                "codex-2 security",
                "codex-3 performance"
            ]
        );
    }

    #[test]
    fn a_council_seats_every_voter() {
        let voters: Vec<String> = (1..=7).map(|number| format!("voter{number}")).collect();
        let seated: Vec<String> = council(&voters, &[])
            .into_iter()
            .map(|(_, voter, _)| voter)
            .collect();
        assert_eq!(seated, voters);
    }

    #[test]
    fn the_authors_family_sits_out_while_two_others_can_do_the_work() {
        let is_benched = |count: usize, mode, failed: &[ReviewerName]| {
            let mut seats = [
                voter("ann", "anthropic"),
                voter("oli", "openai"),
                voter("gus", "google"),
            ];
            bench(&mut seats[..count], &["anthropic".into()], mode, failed);
            seats[0].benched.is_some()
        };
        assert!(is_benched(3, CrossModel::Prefer, &[]));
        assert!(!is_benched(3, CrossModel::Prefer, &["gus".into()]));
        assert!(!is_benched(2, CrossModel::Prefer, &[]));
        assert!(is_benched(1, CrossModel::Require, &[]));
        assert!(!is_benched(3, CrossModel::Off, &[]));
    }
}
