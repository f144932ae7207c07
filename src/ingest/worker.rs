//! Running the schedule on rayon's threads.
//!
//! A job works on one claim, delivers the results that are ready, and starts the next job. The caller's work uses rayon
//! too, so work stealing may run one job on top of another job's stack. A job that waited could then deadlock, which is
//! why jobs are short and never wait.

use std::sync::Mutex;
use std::time::Instant;

use rayon::Scope;

use super::buffer::UNRESERVED_BYTES;
use super::claim::{Claim, ClaimBuffers, Handler, out_of_orders};
use super::in_flight::InFlight;
use super::inputs::Inputs;
use super::outcome::{Outcome, Run};
use super::read_ahead::ReadAhead;
use super::schedule::{PathList, Paths, Schedule, Task};
use super::settings::{Ingest, MOST_BYTES_IN_FLIGHT};
use crate::diagnostic::{Error, Result};
use crate::profile::Input;
use crate::system::{Locked, SharedMutex, lock};

impl Ingest {
    /// Calls `work` with every input, on all threads, and `deliver` with what became of each, in input order.
    ///
    /// Only an error from `deliver`, or a cancellation, ends the run early.
    pub fn run<T: Send>(
        &self,
        inputs: &Inputs,
        work: impl Fn(&Input<'_>) -> Result<T> + Sync,
        mut deliver: impl FnMut(Outcome<T>) -> Result<()> + Send,
    ) -> Result<Run> {
        let gather = |batch: &mut Vec<Outcome<T>>, outcome: Outcome<T>| {
            // What a result holds on the heap is not known, so this is only its order of magnitude.
            let bytes = 2 * size_of_val(&outcome) + outcome.name.len();
            batch.push(outcome);
            bytes
        };
        self.run_batched(inputs, work, gather, |batch| batch.into_iter().try_for_each(&mut deliver))
    }

    /// Like [`Self::run`], with less serial work. `gather` adds consecutive outcomes to a batch on the thread that
    /// produced them, and returns the bytes that each adds. `deliver` then gets whole batches.
    pub fn run_batched<T, B: Default + Send>(
        &self,
        inputs: &Inputs,
        work: impl Fn(&Input<'_>) -> Result<T> + Sync,
        gather: impl Fn(&mut B, Outcome<T>) -> usize + Sync,
        mut deliver: impl FnMut(B) -> Result<()> + Send,
    ) -> Result<Run> {
        let budget = &self.resources.budget;
        budget.check()?;
        self.resources.progress.start(inputs.len());
        let (threads, _thread_buffers) = budget.reserve_threads();
        let mut schedule = Schedule::new(budget.largest_buffer().min(MOST_BYTES_IN_FLIGHT) / 4, threads);
        schedule.add(Task::Paths(Paths::new(PathList::Operands(inputs), &self.orders).ok_or_else(out_of_orders)?));
        let state =
            State { schedule, jobs: 1, is_delivering: false, failure: None, run: Run::default(), spare: Vec::new() };
        let engine = Engine {
            ingest: self,
            handler: Handler { work: &work, gather: &gather },
            deliver: Mutex::new(&mut deliver),
            in_flight: InFlight::new(budget),
            read_ahead: ReadAhead::default(),
            state: SharedMutex::new(state),
            threads,
        };
        rayon::scope(|scope| engine.job(scope));
        let State { failure, run, .. } = engine.state.into_inner();
        failure.map_or(Ok(run), Err)
    }
}

struct Engine<'a, T, B> {
    ingest: &'a Ingest,
    handler: Handler<'a, T, B>,
    /// Only the job that has set `is_delivering` takes this lock, so it is never contended.
    deliver: Mutex<&'a mut (dyn FnMut(B) -> Result<()> + Send)>,
    in_flight: InFlight,
    read_ahead: ReadAhead,
    state: SharedMutex<State<'a, B>>,
    threads: usize,
}

struct State<'a, B> {
    schedule: Schedule<'a, B>,
    /// How many jobs have been started and have not ended.
    jobs: usize,
    is_delivering: bool,
    failure: Option<Error>,
    run: Run,
    /// Buffers for reuse, each with the thread that used it last and may still have it in its cache.
    spare: Vec<(Option<usize>, ClaimBuffers)>,
}

impl<'a, T, B: Default + Send> Engine<'a, T, B> {
    fn job<'scope>(&'scope self, scope: &Scope<'scope>) {
        let mut state = self.state.lock();
        let thread = rayon::current_thread_index();
        if let Err(cancelled) = self.ingest.resources.progress.check_cancelled() {
            state.failure.get_or_insert(cancelled);
        }
        let Some(task) = state.failure.is_none().then(|| state.schedule.claim()).flatten() else {
            state.jobs -= 1;
            return;
        };
        let is_alone = state.schedule.is_alone(task.order());
        let own = state.spare.iter().rposition(|&(last_user, _)| last_user == thread);
        let spare = own.or(state.spare.len().checked_sub(1)).map(|index| state.spare.swap_remove(index).1);
        self.start_job_if_needed(state, scope);

        let mut buffers = spare.unwrap_or_default();
        let schedule_task = |task| {
            let mut state = self.state.lock();
            state.schedule.add(task);
            self.start_job_if_needed(state, scope);
        };
        let mut claim = Claim::new(self.ingest, &self.handler, &self.in_flight, &schedule_task, task.order(), is_alone);
        match task {
            Task::Paths(paths) => self.read_ahead.around(&paths, || claim.open_paths(&paths, &mut buffers)),
            Task::Unpack(unpacker, position) => claim.unpack(unpacker, &position, &mut buffers.unpacked),
            Task::Walk(walk, position) => claim.walk(walk, &position),
            Task::Unpacked(mut unpacked, position) => {
                claim.work_on_items(std::mem::take(&mut unpacked.items), &position, &mut unpacked.buffer);
            }
        }
        // A buffer is kept only up to its share of the budget, because every thread may keep one.
        let share = self.ingest.resources.budget.largest_buffer().min(MOST_BYTES_IN_FLIGHT) / self.threads;
        buffers.unpacked.reset(share.max(UNRESERVED_BYTES));
        self.ingest.resources.progress.finish_files(claim.counts.files, claim.counts.inputs);

        let mut state = self.state.lock();
        state.run.read_a_pipe |= claim.counts.read_a_pipe;
        state.schedule.finish(claim.finish());
        state.spare.push((thread, buffers));
        let mut state = self.deliver_what_is_ready(state, scope);
        state.jobs -= 1;
        self.start_job_if_needed(state, scope);
    }

    /// Starts another job, if there is work and a thread for it.
    fn start_job_if_needed<'scope>(&'scope self, mut state: Locked<'_, State<'a, B>>, scope: &Scope<'scope>) {
        if state.jobs < self.threads && state.failure.is_none() && state.schedule.has_work() {
            state.jobs += 1;
            drop(state);
            scope.spawn(|scope| self.job(scope));
        }
    }

    fn deliver_what_is_ready<'scope>(
        &'scope self,
        mut state: Locked<'scope, State<'a, B>>,
        scope: &Scope<'scope>,
    ) -> Locked<'scope, State<'a, B>> {
        while !state.is_delivering
            && state.failure.is_none()
            && let Some(batch) = state.schedule.next_to_deliver()
        {
            state.is_delivering = true;
            self.start_job_if_needed(state, scope);
            let start = Instant::now();
            let delivered = lock(&self.deliver)(batch);
            let time = start.elapsed();
            state = self.state.lock();
            state.run.serial += time;
            state.is_delivering = false;
            state.failure = state.failure.take().or(delivered.err());
        }
        state
    }
}
