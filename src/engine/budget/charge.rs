//! Arithmetic on charges, whose dollars may be unknown. A `rate` is in dollars for a token.

use crate::model::Charge;

/// Works out the dollars from the tokens, if no cost was reported.
pub fn priced(charge: Charge, rate: Option<f64>) -> Charge {
    let at_rate = rate.map(|rate| rate * charge.tokens as f64);
    Charge {
        usd: charge.usd.or(at_rate),
        ..charge
    }
}

pub fn from_tokens(tokens: u64, rate: Option<f64>) -> Charge {
    priced(Charge { tokens, usd: None }, rate)
}

pub fn plus(one: Charge, other: Charge) -> Charge {
    Charge {
        tokens: one.tokens.saturating_add(other.tokens),
        usd: add_dollars(one.usd, other.usd),
    }
}

/// The sum of the amounts that are known.
pub fn add_dollars(one: Option<f64>, other: Option<f64>) -> Option<f64> {
    match (one, other) {
        (Some(one), Some(other)) => Some(one + other),
        _ => one.or(other),
    }
}

/// Subtracts `part` from `whole`, saturating at zero.
pub fn minus(whole: Charge, part: Charge) -> Charge {
    let part_usd = part.usd.unwrap_or(0.0);
    Charge {
        tokens: whole.tokens.saturating_sub(part.tokens),
        usd: whole.usd.map(|usd| (usd - part_usd).max(0.0)),
    }
}

/// The larger amount in each unit.
pub fn larger(one: Charge, other: Charge) -> Charge {
    Charge {
        tokens: one.tokens.max(other.tokens),
        usd: [one.usd, other.usd].into_iter().flatten().reduce(f64::max),
    }
}

pub fn scaled(charge: Charge, factor: f64) -> Charge {
    Charge {
        tokens: (charge.tokens as f64 * factor) as u64,
        usd: charge.usd.map(|usd| usd * factor),
    }
}
