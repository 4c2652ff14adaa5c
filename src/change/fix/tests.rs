//! Takes edits from a copy to real repositories.
