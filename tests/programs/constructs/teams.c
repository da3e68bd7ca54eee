/* The teams and distribute constructs, on the host and in a target region that falls back to it. */
#include "expect.h"

enum { N = 60 };

static void leagues(void) {
    long teams = 0, numbers = 0, sizes = 0;
#pragma omp teams num_teams(2)
    {
        add(&teams, 1);
        add(&numbers, omp_get_team_num());
        add(&sizes, omp_get_num_teams());
    }
    SHOW(teams);
    EXPECT(numbers, triangle(teams)), EXPECT(sizes, teams * teams);
    EXPECT(omp_get_num_teams(), 1), EXPECT(omp_get_team_num(), 0);
    long by_default = 0;
    int copied = 4;
#pragma omp teams reduction(+ : by_default) firstprivate(copied)
    by_default += copied++ / 4;
    SHOW(by_default), EXPECT(copied, 4);
#if GCC
    teams = 0;
#pragma omp teams num_teams(3 : 5) reduction(+ : teams)
    teams++;
    SHOW(teams), CHECK(teams >= 3 && teams <= 5);
    teams = 0;
#pragma omp target teams num_teams(3 : 5) reduction(+ : teams)
    teams++;
    SHOW(teams), CHECK(teams >= 3 && teams <= 5);
#endif
}

static SEPARATE void note_limit(long *limit, int team) {
    CHECK(omp_get_team_num() == team && omp_get_num_threads() <= 2);
    if (team == 0 && omp_get_thread_num() == 0)
        *limit = omp_get_thread_limit();
}

static void limits(void) {
    long limit = 0;
    int before = omp_get_thread_limit();
#pragma omp teams num_teams(2) thread_limit(2)
    {
        int team = omp_get_team_num();
#pragma omp parallel num_threads(4)
        note_limit(&limit, team);
    }
    SHOW(limit);
    if (GCC) /* libomp 14 keeps the limit afterwards. */
        EXPECT(omp_get_thread_limit(), before);
}

static long visits[N];
static int owners[N];
#pragma omp declare target(visits, owners)

static SEPARATE void visit(int i) {
    add(&visits[i], 1);
    owners[i] = omp_get_team_num();
}

static SEPARATE void verify(const char *directive) {
    for (int i = 0; i < N; i++) {
        CHECK(visits[i] == 1);
        putchar('0' + owners[i] % 10);
    }
    printf(" %s\n", directive);
    memset(visits, 0, sizeof visits);
}

#define SPREAD(...)             \
    PRAGMA(omp __VA_ARGS__)     \
    for (int i = 0; i < N; i++) \
        visit(i);               \
    verify(#__VA_ARGS__);

static void distributed(void) {
    SPREAD(teams distribute)
    SPREAD(teams distribute num_teams(2) dist_schedule(static, 7))
    SPREAD(teams distribute parallel for num_teams(2))
    SPREAD(teams distribute parallel for num_teams(2) schedule(dynamic, 2) dist_schedule(static, 9))
    SPREAD(target teams distribute num_teams(2))
    SPREAD(target teams distribute parallel for num_teams(2) thread_limit(2) schedule(guided))
}

static void clauses(void) {
    long sum = 0;
    int last = 0;
#pragma omp teams distribute simd num_teams(2) reduction(+ : sum) lastprivate(last)
    for (int i = 0; i < N; i++)
        sum += last = i;
    EXPECT(sum, triangle(N)), EXPECT(last, N - 1);
#pragma omp teams distribute parallel for simd collapse(2) num_teams(2) reduction(+ : sum)
    for (int i = 0; i < 6; i++)
        for (size_t j = 10; j > 0; j--)
            sum += i * 10 + j - 1;
    EXPECT(sum, 2 * triangle(N));
#if GCC
#pragma omp teams loop reduction(+ : sum)
    for (int i = 0; i < N; i++)
        sum += i;
#pragma omp target teams loop reduction(+ : sum)
    for (int i = 0; i < N; i++)
        sum += i;
    EXPECT(sum, 4 * triangle(N));
#endif
}

static void settings(void) {
    long teams = 0;
    SHOW(omp_get_max_teams()), SHOW(omp_get_teams_thread_limit());
    omp_set_num_teams(2);
    omp_set_teams_thread_limit(2);
    EXPECT(omp_get_max_teams(), 2), EXPECT(omp_get_teams_thread_limit(), 2);
#pragma omp teams
#pragma omp parallel
#pragma omp single
#pragma omp task
    add(&teams, 1);
    SHOW(teams), CHECK(teams <= 2);
}

int main(void) {
    long sum = 0;
    omp_set_dynamic(0); /* Or libomp fits the number of teams to the load. */
#pragma omp parallel for reduction(+ : sum)
    for (int i = 0; i < N; i++)
        sum += i;
    EXPECT(sum, triangle(N));
    leagues();
    limits();
    distributed();
    clauses();
    settings();
}
