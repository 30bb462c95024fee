//! The worker's side.

use std::hint::black_box;
use std::io::{Write, stderr, stdin};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::Instant;

use super::{Address, Errand, Observer, Ready, Reply, Request, Times, Work};
use crate::options::Options;
use crate::sample::{self, Meter, Routine};
use crate::sys::{self, Mark};
use crate::{Bencher, Case, bencher};

/// All sessions share one, as they share the input.
static SERVER: Mutex<Server> = Mutex::new(Server::Idle);

enum Server {
    Idle,
    /// Passing over cases until this one comes.
    Seeking(Address),
    Finished,
}

/// Lets the tracer go even if the body panics.
struct EndOfTracing;

impl Drop for EndOfTracing {
    fn drop(&mut self) {
        sys::mark(Mark::Done);
    }
}

/// Makes this process a worker.
pub(crate) fn begin(errand: Errand, options: &mut Options) {
    sys::end_with_parent();
    match errand {
        // Larger than what allocators keep in lists, so that it comes from the end of the heap.
        Errand::Serve { heap_shift } => {
            std::mem::forget(black_box(Vec::<u8>::with_capacity(4096 + heap_shift)))
        }
        // Tells an empty suite from a program that only holds the harness.
        Errand::List => send(&Reply::Number(0)),
        Errand::Count => {
            let metric =
                |order: &Request| if let Request::Metric(name) = order { Some(name.clone()) } else { None };
            options.only_count(orders().iter().filter_map(metric).collect());
        }
    }
}

/// Serves the case if the parent asks for it, and otherwise passes over it.
pub(crate) fn offer(session: u32, case: Case, body: &mut dyn FnMut(&mut Bencher<'_>)) {
    let exchange =
        |server| std::mem::replace(&mut *SERVER.lock().unwrap_or_else(PoisonError::into_inner), server);
    // A suite within a body finds the server finished, and so takes no requests.
    let mut server = exchange(Server::Finished);
    server.offer(session, case, body);
    exchange(server);
}

/// All of the input, for an errand that reads it before it starts.
pub(crate) fn orders() -> &'static [Request] {
    static ORDERS: OnceLock<Vec<Request>> = OnceLock::new();
    ORDERS.get_or_init(|| std::iter::from_fn(read_request).collect())
}

impl Server {
    fn offer(&mut self, session: u32, mut case: Case, body: &mut dyn FnMut(&mut Bencher<'_>)) {
        while matches!(self, Self::Idle) {
            if self.next_for_case().is_some() {
                send(&Reply::Failed("no case is selected".to_owned()));
            }
        }
        if !matches!(self, Self::Seeking(wanted) if wanted.session == session && wanted.name == case.name) {
            return;
        }
        *self = Self::Idle;
        let outcome = bencher::enter(&mut case, body, &mut |case, routine| self.serve(case, routine));
        // Otherwise the parent has moved on, and expects no word about this case.
        if matches!(self, Self::Idle) {
            send(&outcome.map_or_else(Reply::Failed, |()| Reply::Skipped(case.skip.unwrap_or_default())));
        }
    }

    fn serve(&mut self, case: &Case, routine: &mut Routine<'_>) {
        send(&Reply::Ready(Ready {
            thread: sys::thread_id(),
            marks: sys::mark_address(),
            threads: case.threads as u64,
            pinned_iterations: case.pace.iterations,
            definition: case.definition(),
        }));
        let mut pin = None;
        while let Some(request) = self.next_for_case() {
            send(&match request {
                Request::Run(observer, Work::Body(iterations)) => run(observer, routine, iterations),
                Request::Run(observer, Work::Empty(iterations)) => {
                    run(observer, &mut sample::empty, iterations)
                }
                Request::Pin(cpu) => {
                    pin = pin.or_else(|| sys::Pin::to(cpu));
                    Reply::Number(pin.is_some().into())
                }
                Request::Company => Reply::Number(sys::company_ns()),
                Request::Select(_) | Request::Metric(_) => Reply::Number(0),
            });
        }
        // The next case's setup runs several times faster without it.
        sys::callgrind::set_instrumenting(false);
    }

    /// The next request if it is for the present case. Any other changes the state.
    fn next_for_case(&mut self) -> Option<Request> {
        *self = match read_request() {
            Some(Request::Select(address)) => Self::Seeking(address),
            None => Self::Finished,
            request => return request,
        };
        None
    }
}

fn run(observer: Observer, routine: &mut Routine<'_>, iterations: u64) -> Reply {
    let started = Instant::now();
    let outcome = match observer {
        Observer::Clock => sample::run(routine, iterations, Meter::Clock),
        Observer::WarmClock => {
            sample::run(routine, iterations.div_ceil(4), Meter::Clock);
            sample::run(routine, iterations, Meter::Clock)
        }
        Observer::Callgrind => {
            sys::callgrind::set_instrumenting(true);
            sample::run_linear(routine, iterations, Meter::Callgrind)
        }
        Observer::Tracer => {
            let _end = EndOfTracing;
            sample::run_linear(routine, iterations, Meter::Tracer)
        }
    };
    Reply::Ran(Times {
        nanoseconds: outcome.measured.as_nanos() as u64,
        wall_nanoseconds: outcome.wall.as_nanos() as u64,
        call_nanoseconds: started.elapsed().as_nanos() as u64,
        spans: outcome.spans,
        is_self_timed: outcome.is_self_timed,
    })
}

fn read_request() -> Option<Request> {
    let mut line = String::new();
    stdin().read_line(&mut line).ok().and_then(|_| Request::parse(&line))
}

pub(crate) fn send(reply: &Reply) {
    let _ = stderr().write_all(reply.to_string().as_bytes());
}
