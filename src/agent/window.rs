//! How much of a request fits the model. Sizes are bytes of text, and the provider's token counts correct the rate.

use crate::tools::OUTPUT_LIMIT;

pub(super) const BYTES_PER_TOKEN: usize = 4;
/// For a model whose window nothing states. If it is smaller, the provider will say so.
const ASSUMED_TOKENS: u64 = 1_000_000;
/// Rates are tokens for this many bytes.
const SAMPLE: u64 = 1000;
const USUAL_RATE: u64 = SAMPLE / BYTES_PER_TOKEN as u64;
/// Below these, a page of a file and a reply are of no use.
const LEAST_OUTPUT_BYTES: usize = 3000;
const LEAST_REPLY_TOKENS: u64 = 1024;

#[derive(Clone, Copy, Debug)]
pub(super) struct Window {
    pub tokens: Option<u64>,
    rate: u64,
    /// Set by a refusal that the stated window does not explain.
    ceiling: usize,
    full_at_percent: usize,
}

impl Window {
    pub fn new(tokens: Option<u64>, full_at_percent: u8) -> Self {
        Self { tokens, rate: USUAL_RATE, ceiling: usize::MAX, full_at_percent: full_at_percent.into() }
    }

    /// Notes that the provider counted `tokens` in `bytes`. A low count is not believed: a server that drops the start
    /// of a prompt gives one too.
    pub fn calibrate(&mut self, bytes: usize, tokens: u64) {
        let rate = tokens.saturating_mul(SAMPLE).div_ceil(bytes.max(1) as u64);
        self.rate = rate.clamp(USUAL_RATE, SAMPLE);
    }

    /// Notes that a request of `bytes` was too long.
    pub fn refused(&mut self, bytes: usize) {
        self.ceiling = self.ceiling.min(bytes / 4 * 3);
    }

    pub fn tokens_in(&self, bytes: usize) -> u64 {
        (bytes as u64 * self.rate).div_ceil(SAMPLE)
    }

    pub fn capacity(&self) -> usize {
        let bytes = self.tokens.unwrap_or(ASSUMED_TOKENS).saturating_mul(SAMPLE) / self.rate;
        usize::try_from(bytes).unwrap_or(usize::MAX).min(self.ceiling)
    }

    /// The size past which a request is compacted.
    pub fn full_at(&self) -> usize {
        self.capacity() / 100 * self.full_at_percent
    }

    /// The most that each of one reply's `calls` may return, so that together they outlast a compaction.
    pub fn output_limit(&self, fixed_bytes: usize, calls: usize) -> usize {
        (self.full_at().saturating_sub(fixed_bytes) / 3 / calls.max(1)).clamp(LEAST_OUTPUT_BYTES, OUTPUT_LIMIT)
    }

    /// The tokens that a prompt of `bytes` leaves for the reply, with a margin for the estimate.
    pub fn reply_room(&self, bytes: usize) -> u64 {
        let prompt = self.tokens_in(bytes + bytes / 20);
        self.tokens.map_or(u64::MAX, |window| window.saturating_sub(prompt).max(LEAST_REPLY_TOKENS))
    }
}
