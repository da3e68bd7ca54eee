//! The tables of task graphs.

use laggard_record::{Edge, Execution, TaskEvent, TaskGraph, TaskSite};

use crate::row::row;
use crate::{Sequenced, Table};

/// Each execution of a task.
pub const TASKS: Table<Execution> = Table::new(
    "tasks",
    "An execution: a task's run from its start, or from something that it received, to its next receive or its end. Only in a trace.",
);
row!(Execution {
    execution: "id" "The execution, as `task_edges` names it",
    graph: "number" "Its task graph. They count up in order of their first task",
    step: "step" "Its Lamport time in that graph; null once edges have been lost",
    task: "id" "The task, as in `spans`; null for the own code of a thread that creates tasks",
    part: "count" "The task's earlier executions",
    parent: "id" "The task that created this one; null for a thread's own code",
    ordinal: "count" "The tasks that the parent had created before, but for those of a `taskloop`",
    context: "id" "The task's site, as in `names`; for a thread's own code, its team's",
    team: "id" "The OpenMP team; null for the adapter interface",
    timeline: "id" "The operating-system thread on which it ended",
    thread: "number" "That thread's number",
    start_ns: "ns" "When it began",
    duration_ns: "ns" "The time from then to its end",
    work_ns: "ns" "The part of that in which it ran, less its time in MPI, its waits for locks and Laggard's own",
    queued_ns: "ns" "How long it had been ready when it began",
    lateness_ns: "ns" "How much longer it worked than its peers",
});

/// What happened before each execution.
pub const TASK_EDGES: Table<Edge> = Table::new(
    "task_edges",
    "Something that happened before an execution began, in the order of `tasks`. Only in a trace.",
);
row!(Edge {
    execution: "id" "The execution that it leads to",
    kind: "text" "`create`, `dependence`, `taskwait`, `taskgroup`, `undeferred` or `message`",
    source: "id" "The execution that it comes from; null for code that is in none",
    timeline: "id" "The operating-system thread that it comes from",
    thread: "number" "That thread's number",
    sent_ns: "ns" "When it left there",
});

/// Lateness by task site.
pub const TASK_SITES: Table<TaskSite> =
    Table::new("task_sites", "The executions of the tasks that were created at one site.");
row!(TaskSite {
    context: "id" "The site; for threads' own code, their team's",
    graph: "id" "Its `context` in `task_graphs`",
    tasks: "count" "The tasks that began",
    executions: "count" "Their executions that were compared with peers",
    work_ns: "ns" "Their work",
    max_ns: "ns" "The most in one execution",
    queued_ns: "ns" "Their time between being ready and beginning",
    late: "count" "The executions that were late",
    lateness_ns: "ns" "Their lateness",
    usual_ns: "ns" "What the late ones' peers took",
    wait_ns: "ns" "The waiting that the lateness caused in other threads",
    critical_ns: "ns" "The site's work on critical paths",
});

/// Work and critical path by parallel construct.
pub const TASK_GRAPHS: Table<TaskGraph> = Table::new(
    "task_graphs",
    "The task graphs of one parallel construct, or the graph of the adapter interface.",
);
row!(TaskGraph {
    context: "id" "The parallel construct; 0 for the adapter interface",
    graphs: "count" "The graphs that were recorded whole. The times are summed over these alone",
    approximate: "count" "Those of them that lack edges, because of a limit or a misuse",
    unknown: "count" "The graphs that lost records",
    thinned: "count" "The graphs whose tasks were only counted and sampled, to keep to the budget",
    threads: "count" "The most threads in one",
    steps: "step" "The largest step",
    work_ns: "ns" "The work of all executions, and of threads that created no task",
    critical_ns: "ns" "The work on the longest path",
    elapsed_ns: "ns" "The time from the first execution's start to the last one's end",
    idle_ns: "ns" "The time for which threads were idle while another worked",
    unknown_tasks: "count" "Uses of a task that had ended, was running elsewhere, or was never created",
    unfinished_tasks: "count" "The tasks that had not ended when their graph did",
    unmatched_sends: "count" "The messages that nobody received",
    unmatched_receives: "count" "The receives of a message that nobody had sent",
});

/// What threads recorded of task graphs.
pub const TASK_EVENTS: Table<Sequenced<TaskEvent>> = Table::new(
    "task_events",
    "An action of a task, from which a replay computes `tasks` again. Only in a trace.",
);
row!(TaskEvent {
    timeline: "id" "The operating-system thread",
    thread: "number" "Its number at the time",
    cpu: "number" "The CPU",
    time_ns: "ns" "When",
    team: "id" "The OpenMP team; null for the adapter interface",
    task: "id" "The task that acted; null for the thread's own code",
    action: "code" "0 first action since a barrier, 1 create, 2 depend, 3 switch, 4 finish, 5 detach, 6 fulfil, 7 begin a group, 8 wait, 9 resume, 10 send, 11 receive, 12 thread's end, 13 event, 14 cancel, 15 thin the rest of the graph",
    context: "id" "The site of the other task, of the wait or of the team",
    other: "id" "The task that is created, depends, runs next or is fulfilled; or a message's channel",
    value: "id" "A dependence's address; a message; or the nanoseconds since the barrier",
    detail: "code" "The team's size; a creation's flags: 1 undeferred, 2 final, 4 of a `taskloop`, 8 by a task that divides one; a dependence's use: 0 in, 1 out, 2 mutexinoutset, 3 inoutset, 4 all memory; or what was awaited: 1 dependences, 2 children, 3 a group, 5 messages",
    worked_ns: "ns" "The time since the thread's previous event, if 50 µs or more, in which it was seen to work",
    preempted_ns: "ns" "The same, for being preempted",
    blocked_ns: "ns" "The same, for being blocked",
    faults_ns: "ns" "The same, for dense minor page faults",
});
