//! The two threads of a recording, and the queue between them.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use cyclometer::Error;
use cyclometer::sampling::{End, Item, Obtained, Sampler};

use super::accesses::Accesses;
use super::decode::Decoder;
use super::nodes::{Locator, Placed};
use crate::record::Sink;

/// With more than this waiting, samples stay with the kernel, which counts those that it must drop.
const MOST_QUEUED_BYTES: usize = 256 << 20;

/// The most that is lost when the recorder is killed, while decoding keeps up.
const CHECKPOINT_INTERVAL: Duration = Duration::from_millis(100);

/// Where a recording goes.
pub trait Output: Sink + Send + 'static {
    /// Makes all that it has taken last. Gives false if it can take no more.
    fn checkpoint(&mut self) -> bool;
}

/// Feeds a sampler's items to an [`Output`]. Dropping it ends a launched command.
pub struct Recorder<O> {
    sampler: Box<dyn Sampler>,
    locator: Option<Locator>,
    queue: Sender<(Vec<Item>, Placed)>,
    queued_bytes: Arc<AtomicUsize>,
    decoding: JoinHandle<O>,
}

impl<O: Output> Recorder<O> {
    /// Starts the decoding thread.
    pub fn new(sampler: Box<dyn Sampler>, output: O) -> io::Result<Self> {
        let (queue, batches) = mpsc::channel();
        let queued_bytes = Arc::<AtomicUsize>::default();
        let (obtained, queued) = (sampler.obtained().clone(), Arc::clone(&queued_bytes));
        let locator = Locator::new(&obtained);
        let accesses = Accesses::new(&obtained, locator.as_ref().map(|locator| locator.map.of_cpu.clone()));
        let decoding = std::thread::Builder::new()
            .name("decoder".to_owned())
            .spawn(move || decode(&obtained, accesses, &batches, &queued, output))?;
        Ok(Self { sampler, locator, queue, queued_bytes, decoding })
    }

    /// The sampler.
    pub fn sampler(&mut self) -> &mut dyn Sampler {
        &mut *self.sampler
    }

    /// Waits at most `limit`, then drains. It must be called again without delay.
    pub fn pump(&mut self, limit: Duration) -> Result<Option<End>, Error> {
        let end = self.sampler.wait(limit)?;
        if self.has_failed() {
            self.sampler.stop();
        } else if self.queued_bytes.load(Ordering::Relaxed) < MOST_QUEUED_BYTES {
            self.drain()?;
        }
        Ok(end)
    }

    /// Whether the output takes no more, which ends the sampling.
    pub fn has_failed(&self) -> bool {
        self.decoding.is_finished()
    }

    /// Stops, and waits until all is decoded. The output is good up to any failure of the last drain.
    pub fn finish(mut self) -> (O, Result<(), Error>) {
        self.sampler.stop();
        let drained = self.drain();
        drop((self.sampler, self.queue));
        (self.decoding.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), drained)
    }

    fn drain(&mut self) -> Result<(), Error> {
        let mut items = Vec::new();
        let drained = self.sampler.drain(&mut items);
        if !items.is_empty() {
            self.queued_bytes.fetch_add(bytes_of(&items), Ordering::Relaxed);
            let placed = self.locator.as_ref().map(|locator| locator.place(&items)).unwrap_or_default();
            // Nobody receives once the output has failed, and the output itself tells why.
            let _ = self.queue.send((items, placed));
        }
        drained
    }
}

fn decode<O: Output>(
    obtained: &Obtained,
    mut accesses: Option<Accesses>,
    batches: &Receiver<(Vec<Item>, Placed)>,
    queued: &AtomicUsize,
    mut output: O,
) -> O {
    let mut decoder = Decoder::new(obtained, &mut output);
    let mut next_checkpoint = Instant::now();
    loop {
        if Instant::now() >= next_checkpoint {
            if !output.checkpoint() {
                return output;
            }
            next_checkpoint = Instant::now() + CHECKPOINT_INTERVAL;
        }
        match batches.recv_timeout(CHECKPOINT_INTERVAL) {
            Ok((items, placed)) => {
                let bytes = bytes_of(&items);
                for (index, item) in items.into_iter().enumerate() {
                    match (item, &mut accesses) {
                        (Item::Spe(chunk), Some(accesses)) => {
                            accesses.of_item(&placed, index, &mut output).take_spe(&chunk)
                        }
                        (item, Some(accesses)) => {
                            decoder.take(item, &mut accesses.of_item(&placed, index, &mut output))
                        }
                        (item, None) => decoder.take(item, &mut output),
                    }
                }
                queued.fetch_sub(bytes, Ordering::Relaxed);
            }
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => {
                decoder.finish(&mut output);
                accesses.into_iter().for_each(|accesses| accesses.finish(&mut output));
                return output;
            }
        }
    }
}

fn bytes_of(items: &[Item]) -> usize {
    let owned = |item: &Item| match item {
        Item::Perf(record) => record.len(),
        Item::Spe(chunk) => chunk.bytes.len(),
        Item::Etw(event) => event.payload.len(),
        Item::Sample(sample) => size_of_val(&sample.user_stack[..]) + size_of_val(&sample.kernel_stack[..]),
        _ => 0,
    };
    size_of_val(items) + items.iter().map(owned).sum::<usize>()
}

#[cfg(test)]
mod tests {
    use cyclometer::ProcessId;
    use cyclometer::sampling::{Format, Stacks};

    use super::*;
    use crate::record::{Loss, Record};

    /// Synthetic: each drain gives one loss, of one more record than the last.
    struct Counting(Obtained, u64);

    impl Sampler for Counting {
        fn obtained(&self) -> &Obtained {
            &self.0
        }

        fn command(&self) -> Option<ProcessId> {
            None
        }

        fn wait(&mut self, _: Duration) -> Result<Option<End>, Error> {
            Ok(None)
        }

        fn drain(&mut self, items: &mut Vec<Item>) -> Result<(), Error> {
            self.1 += 1;
            items.push(Item::Lost(self.1));
            Ok(())
        }

        fn stop(&mut self) {}

        fn kill(&mut self) {}
    }

    /// Takes nothing until its gate's other end is dropped.
    struct Stalled(Receiver<()>, Vec<Record>);

    impl Sink for Stalled {
        fn take(&mut self, record: Record) {
            let _ = self.0.recv();
            self.1.push(record);
        }
    }

    impl Output for Stalled {
        fn checkpoint(&mut self) -> bool {
            true
        }
    }

    #[test]
    fn draining_goes_on_while_decoding_is_stalled() {
        let obtained = Obtained {
            events: Vec::new(),
            stacks: Stacks::None,
            switches: false,
            memory: None,
            branches: false,
            format: Format::Decoded,
            notes: Vec::new(),
        };
        let (gate, stall) = mpsc::channel();
        let mut recorder =
            Recorder::new(Box::new(Counting(obtained, 0)), Stalled(stall, Vec::new())).unwrap();
        (0..1000).for_each(|_| assert_eq!(recorder.pump(Duration::ZERO).unwrap(), None));
        drop(gate);
        let expected: Vec<_> = (1..=1001).map(|count| Record::Loss(Loss::Dropped(count))).collect();
        assert_eq!(recorder.finish().0.1, expected);
    }
}
