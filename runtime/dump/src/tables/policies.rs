//! The tables of loops that choose a policy. They are written only while exploring.

use crate::Table;
use crate::row::row;

/// Loops.
pub const POLICY_LOOPS: Table<PolicyLoop> =
    Table::new("policy_loops", "A loop that declared its policies.");
row! {
    /// A row of [`POLICY_LOOPS`].
    struct PolicyLoop {
        loop_id: u32, "id" "The loop",
        name: String, "text" "Its name, or its callsite",
        loop_type: String, "text" "What it iterates over, in the program's words",
        module: Option<u32>, "id" "The module that holds its code, as in `modules`",
        address: Option<u64>, "address" "A function that runs it, in that module's file",
    }
}

/// The features of cases.
pub const POLICY_FEATURES: Table<PolicyFeature> = Table::new(
    "policy_features",
    "One feature of a case: the executions of a loop whose features agree to seven significant bits. A case's rows are in the order of declaration.",
);
row! {
    /// A row of [`POLICY_FEATURES`].
    struct PolicyFeature {
        case_id: u32, "id" "The case",
        feature: String, "text" "The feature's name",
        value: f64, "user's" "Its value in the case's first execution",
    }
}

/// Trials.
pub const POLICY_TRIALS: Table<PolicyTrials> = Table::new(
    "policy_trials",
    "The executions of one case with one policy. A case has a row for every policy of its loop, in the order of declaration.",
);
row! {
    /// A row of [`POLICY_TRIALS`].
    struct PolicyTrials {
        loop_id: u32, "id" "The loop",
        case_id: u32, "id" "The case",
        policy: String, "text" "The policy's name",
        count: u64, "count" "The executions that ended",
        total_ns: u64, "ns" "The sum of their durations",
        latest_ns: Vec<u64>, "ns" "The durations of the latest 32, oldest first",
    }
}

/// Instruction mixes.
pub const POLICY_MIXES: Table<PolicyMix> = Table::new(
    "policy_mixes",
    "The instructions of one class in a loop's code. Written after the process ends, by `laggard`.",
);
row! {
    /// A row of [`POLICY_MIXES`].
    struct PolicyMix {
        loop_id: u32, "id" "The loop",
        class: String, "text" "`all`, `load`, `store`, `float`, `vector`, `divide`, `branch`, `call` or `atomic`. An instruction may be in several",
        instructions: u64, "count" "How many the code has, however often each runs",
    }
}
