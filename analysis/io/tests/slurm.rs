//! The same three jobs, in each form that `sacct` and its users give them.

use laggard_io::slurm::{self, Options, Row};

const PARSABLE: &str = "\
JobID|JobName|State|Start|End|Elapsed|NNodes|NodeList
91|a b|CANCELLED by 500|2024-03-01T14:05:00|2024-03-02T16:05:07|1-02:00:07|3|n[01-02,07]
91.batch|batch|OUT_OF_MEMORY|2024-03-01T14:05:00|2024-03-01T14:06:00|00:01:00|1|n01
92_4|wait|PENDING|Unknown|Unknown|00:00:00|1|None assigned
";
const ALIGNED: &str = "\
JobID       JobName      State               Start                 End    Elapsed   NNodes     NodeList 
-------- ---------- ---------- ------------------- ------------------- ---------- -------- ------------ 
91              a b CANCELLED+ 2024-03-01T14:05:00 2024-03-02T16:05:07 1-02:00:07        3  n[01-02,07] 
91.batch      batch OUT_OF_ME+ 2024-03-01T14:05:00 2024-03-01T14:06:00   00:01:00        1          n01 
92_4           wait    PENDING             Unknown             Unknown   00:00:00        1         None 
";
const START: i64 = 1_709_301_900;

fn parse_as(text: &str, zone: &str, format: Option<&str>) -> Result<Vec<Row>, String> {
    let options = Options { zone: zone.parse().unwrap(), format: format.map(Into::into) };
    slurm::parse(text, &options).map(|it| it.rows).map_err(|error| format!("{error:#}"))
}

fn parse(text: &str) -> Vec<Row> {
    parse_as(text, "UTC", None).unwrap()
}

#[test]
fn rows_have_their_values() {
    let rows = parse(PARSABLE);
    let job = Row {
        job: "91".into(),
        raw_id: Some(91),
        state: Some("CANCELLED".into()),
        start: Some(START),
        end: Some(START + 93_607),
        elapsed_s: Some(93_607),
        nodes: Some(3),
        node_list: Some("n[01-02,07]".into()),
        name: Some("a b".into()),
        ..Row::default()
    };
    assert_eq!((rows.len(), &rows[0], rows[1].step.as_deref()), (3, &job, Some("batch")));
    assert_eq!((rows[2].raw_id, rows[2].start, &rows[2].node_list), (None, None, &None));
}

#[test]
fn every_form_gives_the_same_rows() {
    let quoted = PARSABLE.lines().map(|it| format!("\"{}\"\n", it.replace('|', "\",\"")));
    let forms = [
        ALIGNED.into(),
        PARSABLE.replace('\n', "|\n"),
        PARSABLE.replace('|', ","),
        PARSABLE.replace('|', "\t").replace("1T", "1 "),
        PARSABLE.replace("2024-03-01T14:05:00", &START.to_string()),
        PARSABLE.replace('|', "^|^"),
        PARSABLE.replace('|', "~"),
        PARSABLE.replace('|', "||"),
        PARSABLE.replace("2024-03-01T", "2024/03/01 ").replace("2024-03-02T", "02.03.2024 "),
        PARSABLE.replace("2024-03-01T", "1 Mar 2024 "),
        PARSABLE.replace("2024-03-01T14:05:00", "Fri Mar  1 14:05:00 2024"),
        format!("```\n{PARSABLE}```\n"),
        quoted.collect(),
        format!("[me@login ~]$ sacct -P -o JobID,State\n\n{PARSABLE}sacct: error: lost\n"),
    ];
    for form in forms {
        assert_eq!(parse(&form), parse(PARSABLE), "{form}");
    }
    let (header, body) = PARSABLE.split_once('\n').unwrap();
    let format = header.replace('|', ",").replace("JobID", "jobid%20");
    let aligned = ALIGNED.splitn(3, '\n').last().unwrap();
    for body in [body, aligned] {
        assert_eq!(parse_as(body, "UTC", Some(&format)).unwrap(), parse(PARSABLE));
        assert!(parse_as(body, "UTC", None).unwrap_err().contains("--sacct-format"));
    }
}

#[test]
fn later_outputs_replace_rows_and_requeued_jobs_keep_theirs() {
    let rows = parse(
        "JobID|State|Start\n5|RUNNING|2024-03-01T14:05:00\n\
        Start|JobID|State\n2024-03-01T14:05:00|5|NF\n2024-03-01T15:05:00|5|COMPLETED\n",
    );
    let states: Vec<_> = rows.iter().map(|it| it.state.as_deref().unwrap()).collect();
    assert_eq!(states, ["NODE_FAIL", "COMPLETED"]);
}

#[test]
fn odd_values_are_read() {
    let rows = parse("JobID|JobIDRaw|JobName|NNodes\n7_1.0|8.0|a|b|c|2K\n9|9|\"x|1.50K\n");
    assert_eq!((rows[0].raw_id, rows[0].name.as_deref()), (Some(8), Some("a|b|c")));
    assert_eq!((rows[0].nodes, rows[1].nodes), (Some(2048), Some(1536)));
}

#[test]
fn zones_shift_times_and_the_elapsed_time_settles_a_repeated_hour() {
    for zone in ["-07:00", "UTC-7", "-0700", "America/Phoenix"] {
        assert_eq!(parse_as(PARSABLE, zone, None).unwrap()[0].start, Some(START + 7 * 3600));
    }
    let text = "JobID|Start|End|Elapsed\n1|2023-10-29T01:50:00|2023-10-29T02:10:00|01:20:00";
    let row = &parse_as(text, "Europe/Berlin", None).unwrap()[0];
    assert_eq!(row.end.unwrap() - row.start.unwrap(), 4800);
}

#[test]
fn json_is_read_in_old_and_new_shapes() {
    let rows = parse(
        r#"{"meta": {}, "jobs": [{"job_id": 5, "state": {"current": ["NODE_FAIL"]}, "nodes": "n[1-2]",
        "allocation_nodes": 2, "time": {"start": 1709301900, "end": 1709301960, "elapsed": 60}, "steps": [
          {"step": {"id": "5.batch"}, "state": ["FAILED"], "nodes": {"count": 1, "range": "n1"},
           "time": {"start": {"set": true, "number": 1709301901}}},
          {"step": {"id": {"job_id": 5, "step_id": 0}}, "state": "RUNNING", "time": {"end": 0}}]}]}"#,
    );
    assert_eq!((rows[0].state.as_deref(), rows[0].nodes), (Some("NODE_FAIL"), Some(2)));
    assert_eq!((rows[1].step.as_deref(), rows[1].start), (Some("batch"), Some(START + 1)));
    assert_eq!((rows[2].step.as_deref(), rows[2].end), (Some("0"), None));
}

#[test]
fn errors_name_the_line_and_the_value() {
    for (from, to, says) in [
        ("2024-03-02T16:05:07", "Ystday 16:05", "since 1970; run sacct with -P"),
        ("1-02:00:07", "long", "line 2: \"long\" is not an elapsed time"),
        ("2024-03-02T16:05:07", "2/3/2024 16:05:07", "day and month may be either way"),
        ("2024-03-02T16:05:07", "02.03.24 16:05:07", "line 2: \"02.03.24 16:05:07\" is neither"),
        ("91.batch", "91,4", "line 3: \"91,4\" is not a job id"),
        ("91.batch", "9.14E+01", "is not a job id"),
    ] {
        let error = parse_as(&PARSABLE.replace(from, to), "UTC", None).unwrap_err();
        assert!(error.contains(says), "{error}");
    }
}

#[test]
fn lists_of_nodes_expand() {
    let names = slurm::hosts("login,n[08-10,3],r[1-2]c[0-1]x").unwrap();
    assert_eq!(names.join(" "), "login n08 n09 n10 n3 r1c0x r1c1x r2c0x r2c1x");
    for bad in ["n[1-", "n[2-1]", "n[0-4000000000]", "n]"] {
        assert!(slurm::hosts(bad).is_err(), "{bad}");
    }
}

#[test]
fn free_text_costs_at_most_its_own_row() {
    let when = "2024-03-01T14:05:00|2024-03-01T14:15:00";
    let read = |header: &str, odd: &str, plain: &str| {
        let text = format!("{header}\n71|{odd}\n72|{plain}\n").replace("WHEN", when);
        let found = slurm::parse(&text, &Options::default()).unwrap();
        let nodes = found.rows.iter().map(|it| (it.raw_id.unwrap(), it.nodes.unwrap()));
        (nodes.collect::<Vec<_>>(), found.left_out)
    };
    let both = vec![(71, 1), (72, 2)];
    let header = "JobID|SubmitLine|Start|End|NNodes";
    assert_eq!(read(header, "make &&\n./app | wc\n-l|WHEN|1", "a|WHEN|2"), (both.clone(), vec![]));
    assert_eq!(read(header, "make &&\ncd x\n./app|WHEN|1", "a|WHEN|2"), (both.clone(), vec![]));
    let header = "JobID|JobName|Start|End|NNodes|WorkDir";
    assert_eq!(read(header, "x|WHEN|1|/a|b", "y|WHEN|2|/c"), (both.clone(), vec![]));
    assert_eq!(read(header, "x|WHEN|1|/a\nb", "y|WHEN|2|/c"), (both, vec![3]));
    assert_eq!(read(header, "x|z|WHEN|1|/a|b", "y|WHEN|2|/c"), (vec![(72, 2)], vec![2]));
}

#[test]
fn without_free_text_a_short_row_is_an_error() {
    let error = parse_as("JobID|State|NNodes\n1|FAILED|2\n2|FAILED\n", "UTC", None).unwrap_err();
    assert!(error.contains("line 3: there are 3 columns, but it has 2"), "{error}");
}
