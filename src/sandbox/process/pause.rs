//! Tells a call when to pause, so that an earlier call can have the budget first.

use std::time::{Duration, Instant};

use tokio::sync::watch;

/// Says whether a call is paused. The default one never is.
#[derive(Clone, Debug)]
pub struct PauseSignal(watch::Receiver<bool>);

impl Default for PauseSignal {
    fn default() -> Self {
        Self::channel().1
    }
}

impl PauseSignal {
    /// Returns a signal, and the sender that sets it.
    pub fn channel() -> (watch::Sender<bool>, Self) {
        let (sender, receiver) = watch::channel(false);
        (sender, Self(receiver))
    }

    /// Returns once the signal has the value `is_paused`, which may be never.
    pub async fn wait_until(&mut self, is_paused: bool) {
        let is_sender_gone = self.0.wait_for(|state| *state == is_paused).await.is_err();
        if is_sender_gone {
            std::future::pending().await
        }
    }

    /// Sleeps for `duration`, not counting the time in which the call is paused.
    pub async fn sleep(mut self, mut duration: Duration) {
        loop {
            self.wait_until(false).await;
            let start = Instant::now();
            let next_pause = tokio::time::timeout(duration, self.wait_until(true)).await;
            let has_elapsed = next_pause.is_err();
            if has_elapsed {
                return;
            }
            duration = duration.saturating_sub(start.elapsed());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_timeout_runs_out_only_once_the_call_goes_on() {
        let (sender, signal) = PauseSignal::channel();
        sender.send_replace(true);
        let mut timeout = Box::pin(signal.sleep(Duration::ZERO));
        tokio::select! {
            biased;
            () = &mut timeout => panic!("it ran out during the pause"),
            () = PauseSignal::default().sleep(Duration::from_millis(5)) => {}
        }
        sender.send_replace(false);
        timeout.await;
    }
}
