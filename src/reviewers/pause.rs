//! Tells a call when to stand still, so that an earlier call can have the budget first.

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
    /// The signal, and the switch that sets it.
    pub fn channel() -> (watch::Sender<bool>, Self) {
        let (switch, receiver) = watch::channel(false);
        (switch, Self(receiver))
    }

    /// Returns once the call is paused, or once it is not.
    pub async fn until(&mut self, is_paused: bool) {
        let is_switch_gone = self.0.wait_for(|state| *state == is_paused).await.is_err();
        if is_switch_gone {
            std::future::pending().await
        }
    }

    /// Sleeps for `duration`, not counting the time in which the call is paused.
    pub async fn sleep(mut self, mut duration: Duration) {
        loop {
            self.until(false).await;
            let start = Instant::now();
            if tokio::time::timeout(duration, self.until(true))
                .await
                .is_err()
            {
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
        let (switch, signal) = PauseSignal::channel();
        switch.send_replace(true);
        let mut timeout = Box::pin(signal.sleep(Duration::ZERO));
        tokio::select! {
            biased;
            () = &mut timeout => panic!("it ran out during the pause"),
            () = PauseSignal::default().sleep(Duration::from_millis(5)) => {}
        }
        switch.send_replace(false);
        timeout.await;
    }
}
