//! Each kind of secret goes, and ordinary arguments stay.

use laggard_secrets::{mask, quote};

/// `SECRET` stands for a secret, which becomes `***`.
const LINES: &str = r#"
./app --password=SECRET -n 4
./app --password SECRET -n 4
./app -passwd SECRET --db-password2 SECRET --apiKey SECRET --key SECRET --pass SECRET
./app --hf-token=SECRET --client_secret SECRET +trainer.wandb.api_key=SECRET -Ddb.password=SECRET
env PGPASSWORD=SECRET AWS_SECRET_ACCESS_KEY=SECRET GITHUB_TOKEN=SECRET MYSQL_PWD=SECRET ./app
srun --export=ALL,API_TOKEN=SECRET,N=4 ./app
mpiexec -genv DB_PASSWORD SECRET -genv OMP_NUM_THREADS 4 ./app -var key 5
./app bob:SECRET@tcp(db:3306)/x '["--password", "SECRET", "--steps", "3"]'
sh -c 'cd /x&&mysql -pSECRET results'
mysql -u bob -pSECRET results
sshpass -p SECRET ssh -p 22 host
docker login -u bob -p SECRET
curl -u bob:SECRET https://example.org
redis-cli -p 6379 -a SECRET
./app postgres://bob:SECRET@db:5432/x --url=https://SECRET@example.org/repo
./app redis://:SECRET@cache
./app 'https://example.org/x?n=1&token=SECRET&m=2' https://example.org/?sig=SECRET
./app 'Server=db;Password=SECRET;Port=1'
./app '{"user":"a b","password":"SECRET","n":3}'
./app '{"auth": {"api_key": "SECRET"}, "max_tokens": 5}'
./app {"password": "SECRET"}
./app 'password: SECRET'
curl -H 'Authorization: Bearer SECRET' -H 'X-Api-Key: SECRET' https://example.org
curl -H Authorization: Basic SECRET https://example.org
sh -c 'TOKEN=SECRET ./app --password SECRET; export API_KEY=SECRET; ./next --steps 3'
python -c 'connect(password="SECRET", host="db")'
python -c 'connect(password='\''SECRET'\'')'
"#;

#[test]
fn each_kind_is_masked_and_the_rest_of_its_line_is_kept() {
    for line in LINES.lines() {
        let expected = line.replace("SECRET_ACCESS", "S_A").replace("SECRET", "***");
        let expected = expected.replace("S_A", "SECRET_ACCESS");
        assert_eq!(mask(&expected.replace("***", "hunter2")), expected);
        assert_eq!(mask(&expected), expected, "masking again changes nothing");
    }
}

#[test]
fn no_part_of_an_awkward_secret_is_left_however_deeply_it_is_quoted() {
    for secret in ["zq zq", "zq'zq", "zq\"zq", "zq&zq;zq", "-zqzq", "zq=zq", "zqé,zq", "zq\\zq"] {
        let json = format!("{{\"password\": {secret:?}}}");
        let words = [format!("--password={secret}"), format!("DB_PASSWORD={secret}"), json];
        let lines = words.iter().map(|word| quote(word));
        for arguments in lines.chain([format!("--token {}", quote(secret))]) {
            let mut line = format!("./app {arguments} --steps 7");
            for _ in 0..3 {
                let masked = mask(&line);
                assert!(!masked.contains("zq") && masked.contains("--steps 7"), "{masked}");
                line = format!("sh -c {}", quote(&line));
            }
        }
    }
    assert_eq!(mask("./app ftp://bob:z/q@zq@host/a@b"), "./app ftp://bob:***@host/a@b");
    assert!(!mask(r#"python -c 'connect(host="db", password="zq zq")'"#).contains("zq"));
    assert_eq!(mask("./app --password 1234"), "./app --password ***");
}

#[test]
fn tokens_and_private_keys_are_known_by_their_looks() {
    for prefix in ["ghp_", "hf_", "sk-proj-", "AKIA", "eyJ", "xoxb-12-"] {
        let token = format!("{prefix}{}", "A1b2".repeat(5));
        assert_eq!(mask(&format!("./app {token} --with={token}")), "./app *** --with=***");
    }
    let [begin, end] = ["BEGIN", "END"].map(|word| format!("-----{word} EC PRIVATE KEY-----"));
    assert_eq!(mask(&quote(&format!("{begin}\nabc\ndef\n{end}"))), format!("'{begin}***{end}'"));
}

#[test]
fn ordinary_arguments_stay() {
    for line in [
        "./app --keys 100 --max-tokens 512 --passes 3 --keyframe 10 --pass 2 --key=7",
        "./app --tokenizer bert --eos-token '</s>' --sort-key time --low-pass gauss --bypass cache",
        "./app --password-file /etc/x --no-password input.dat --password --verbose --key ~/id.pem",
        "srun -p debug -n 4 ./app -p 8 -P4 -u a:b monkey=banana PWD=/home/bob PASSWORD= next",
        "./scf hf_energy_convergence_threshold=1e-8 sk-learn ASIA_grid.nc std::key::less",
        "./app ssh://git@host/x http://host:8080/a@b https://host/a@b?n=1 bob@host:/data",
        "./app 'two words' it's \"half '' é {\"n\": 3}",
    ] {
        assert_eq!(mask(line), line);
    }
}

#[test]
fn any_text_is_accepted() {
    let pieces = [
        "'",
        "\"",
        "\\",
        " ",
        "é",
        "=",
        ":",
        "://",
        "@",
        "password",
        "--token",
        "-p",
        "mysql",
        ";",
        "Bearer",
        "{",
        "\u{2003}",
        "-----BEGIN",
        "PRIVATE-----",
        "https",
        "?",
        "cookie",
    ];
    let mut state = 1u64;
    for _ in 0..20_000 {
        let line: String = (0..12)
            .map(|_| {
                state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
                pieces[(state >> 33) as usize % pieces.len()]
            })
            .collect();
        assert!(mask(&format!("./app {line}")).starts_with("./app"));
    }
}
