// Two loops beside inlined functions: one whose bound comes from a helper, and one that such a function holds.
#include <cstdio>
#include <vector>

struct Graph {
    long nodes;
    long count() const {
        return nodes;
    }
};

static inline __attribute__((always_inline)) void orphan(std::vector<float> &scores) {
#pragma omp for schedule(dynamic, 16)
    for (size_t at = 0; at < scores.size(); at++) scores[at] += 1;
}

__attribute__((noinline)) double rank(const Graph &graph, std::vector<float> &scores, float base) {
    double error = 0;
#pragma omp parallel for reduction(+ : error) schedule(dynamic, 16)
    for (int node = 0; node < graph.count(); node++) {
        scores[node] += base;
        error += scores[node];
    }
#pragma omp parallel
    orphan(scores);
    return error;
}

int main(int count, char **) {
    Graph graph{1000L * count};
    std::vector<float> scores(graph.nodes);
    std::printf("%f\n", rank(graph, scores, count));
}
