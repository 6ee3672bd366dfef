//! What to do with a ConfigMap that already has a bundle's name.

/// The ConfigMap, as it stands to the object that wants the name.
#[derive(Clone, Copy, Debug)]
pub struct Occupant {
    pub ownership: Ownership,
    /// Whether it holds exactly the bundle's files.
    pub holds_bundle: bool,
    /// Whether it has the label that runwitness gives a bundle.
    pub is_labelled: bool,
    pub is_immutable: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ownership {
    ThisObject,
    /// It has no owner, or its owner was an earlier object of the same kind and name.
    Orphaned,
    Another,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Takeover {
    Keep,
    /// Give it our labels, its owner and immutability.
    Claim,
    /// Delete it, and create the bundle in its place.
    Replace,
    LeaveAlone,
}

impl Occupant {
    pub fn takeover(self) -> Takeover {
        match self.ownership {
            Ownership::ThisObject if !self.holds_bundle => Takeover::Replace,
            Ownership::ThisObject if self.is_labelled && self.is_immutable => Takeover::Keep,
            Ownership::ThisObject => Takeover::Claim,
            Ownership::Orphaned if self.holds_bundle && self.is_labelled => Takeover::Claim,
            Ownership::Orphaned | Ownership::Another => Takeover::LeaveAlone,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Ownership::*, Takeover::*, *};

    #[test]
    fn only_our_own_is_replaced_and_only_an_identical_orphan_of_ours_is_claimed() {
        let intact =
            Occupant { ownership: ThisObject, holds_bundle: true, is_labelled: true, is_immutable: true };
        let orphan = Occupant { ownership: Orphaned, ..intact };
        for (occupant, expected) in [
            (intact, Keep),
            (Occupant { is_labelled: false, ..intact }, Claim),
            (Occupant { is_immutable: false, ..intact }, Claim),
            (Occupant { holds_bundle: false, ..intact }, Replace),
            (orphan, Claim),
            (Occupant { is_labelled: false, ..orphan }, LeaveAlone),
            (Occupant { holds_bundle: false, ..orphan }, LeaveAlone),
            (Occupant { ownership: Another, ..intact }, LeaveAlone),
        ] {
            assert_eq!(occupant.takeover(), expected, "{occupant:?}");
        }
    }
}
