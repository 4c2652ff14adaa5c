//! Clusters the findings of a file by comparing every two of them.
//!
//! This is average linkage. Each finding starts as a cluster of its own, and the two clusters whose
//! members are the most alike on average are joined, until no two are alike enough.

use std::collections::{BTreeMap, BinaryHeap};
use std::mem;

use super::member::Member;

/// Returns the positions in `members` of each cluster's sources. Some clusters may be empty.
pub fn cluster(members: &[Member]) -> Vec<Vec<usize>> {
    let mut clusters: Vec<Vec<usize>> = (0..members.len()).map(|position| vec![position]).collect();
    // `links[a][b]` is the sum of the margins between the members of clusters `a` and `b`. It is
    // absent if any two of them cannot be one defect.
    let mut links: Vec<BTreeMap<usize, i64>> = vec![BTreeMap::new(); members.len()];
    // Pairs of clusters, with the highest average margin on top.
    let mut candidates = BinaryHeap::new();
    for (a, one) in members.iter().enumerate() {
        for (b, other) in members.iter().enumerate().skip(a + 1) {
            if let Some(margin) = one.margin(other) {
                links[a].insert(b, margin);
                links[b].insert(a, margin);
                if margin >= 0 {
                    candidates.push((margin, a, b));
                }
            }
        }
    }

    while let Some((average, a, b)) = candidates.pop() {
        let Some(&sum) = links[a].get(&b) else {
            continue;
        };
        // A candidate is out of date if one of its clusters has grown since it was queued.
        if sum < 0 || average_margin(sum, &clusters[a], &clusters[b]) != average {
            continue;
        }
        let absorbed = mem::take(&mut clusters[b]);
        clusters[a].extend(absorbed);

        let links_of_a = mem::take(&mut links[a]);
        let links_of_b = mem::take(&mut links[b]);
        for &other in links_of_a.keys().chain(links_of_b.keys()) {
            links[other].remove(&a);
            links[other].remove(&b);
        }
        // The joined cluster is linked only to those that both of its halves were linked to.
        for (other, sum_with_a) in links_of_a {
            let Some(sum_with_b) = links_of_b.get(&other) else {
                continue;
            };
            let sum = sum_with_a + sum_with_b;
            links[a].insert(other, sum);
            links[other].insert(a, sum);
            let average = average_margin(sum, &clusters[a], &clusters[other]);
            candidates.push((average, a.min(other), a.max(other)));
        }
    }
    clusters
}

fn average_margin(sum: i64, one: &[usize], other: &[usize]) -> i64 {
    sum / (one.len() * other.len()) as i64
}
