/* Times one class of operations in isl. The arguments and the output are those of
   crates/rhomb-schedule/examples/timing.rs. */
#define _GNU_SOURCE
#include <isl/ast_build.h>
#include <isl/flow.h>
#include <isl/options.h>
#include <isl/schedule.h>
#include <isl/set.h>
#include <isl/stream.h>
#include <isl/union_map.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static isl_ctx *ctx;
static const char *class;
static double begun, alone;

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + time.tv_nsec * 1e-9;
}

#define IS(name) (!strcmp(class, name))
#define TIMED(work) (begun = now(), (work), alone = now() - begun)
#define EACH(name, arity, work) \
  if (IS(name)) \
    for (isl_set **s = sets; s < sets + n; s += arity) work
#define SET(name, arity, work) EACH(name, arity, isl_set_free(work))
#define COPY(k) isl_set_copy(s[k])

static void operate(isl_set **sets, size_t n) {
  SET("complement", 1, isl_set_complement(COPY(0)));
  SET("coalesce", 1, isl_set_coalesce(COPY(0)));
  SET("lexmin", 1, isl_set_lexmin(COPY(0)));
  SET("eliminate", 1, isl_set_compute_divs(COPY(0)));
  SET("project", 1, isl_set_compute_divs(isl_set_eliminate(COPY(0), isl_dim_set, 0, isl_set_dim(s[0], isl_dim_set) / 2)));
  SET("union", 2, isl_set_union(COPY(0), COPY(1)));
  SET("intersect", 2, isl_set_intersect(COPY(0), COPY(1)));
  SET("subtract", 2, isl_set_subtract(COPY(0), COPY(1)));
  SET("gist", 2, isl_set_gist(COPY(0), COPY(1)));
  EACH("empty", 1, isl_set_is_empty(s[0]));
  EACH("equal", 2, isl_set_is_equal(s[0], s[1]));
}

static char *set_operations(FILE *file) {
  isl_set **sets = NULL;
  char *line = NULL;
  size_t n = 0, capacity = 0;
  while (getline(&line, &capacity, file) > 0) {
    if (n % 1024 == 0) sets = realloc(sets, (n + 1024) * sizeof *sets);
    sets[n++] = isl_set_read_from_str(ctx, line);
  }
  TIMED(operate(sets, n));
  while (n) isl_set_free(sets[--n]);
  free(sets), free(line);
  return strdup("");
}

static char *code(FILE *file) {
  isl_ast_node *node;
  isl_ast_build *build;
  if (IS("tree")) {
    isl_schedule *schedule = isl_schedule_read_from_file(ctx, file);
    build = isl_ast_build_alloc(ctx);
    TIMED(node = isl_ast_build_node_from_schedule(build, schedule));
  } else {
    isl_stream *stream = isl_stream_new_file(ctx, file);
    isl_union_map *schedule = isl_stream_read_union_map(stream);
    build = isl_ast_build_from_context(isl_stream_read_set(stream));
    build = isl_ast_build_set_options(build, isl_stream_read_union_map(stream));
    isl_stream_free(stream);
    TIMED(node = isl_ast_build_node_from_schedule_map(build, schedule));
  }
  char *text = isl_ast_node_to_C_str(node);
  isl_ast_node_free(node), isl_ast_build_free(build);
  return text;
}

static char *run(FILE *file) {
  char *text;
  if (IS("flow")) {
    isl_union_access_info *accesses = isl_union_access_info_read_from_file(ctx, file);
    isl_union_flow *flow;
    TIMED(flow = isl_union_access_info_compute_flow(accesses));
    text = isl_union_flow_to_str(flow);
    isl_union_flow_free(flow);
  } else if (IS("schedule")) {
    isl_schedule_constraints *constraints = isl_schedule_constraints_read_from_file(ctx, file);
    isl_schedule *schedule;
    TIMED(schedule = isl_schedule_constraints_compute_schedule(constraints));
    text = isl_schedule_to_str(schedule);
    isl_schedule_free(schedule);
  } else {
    text = IS("tree") || IS("map") ? code(file) : set_operations(file);
  }
  return text;
}

int main(int argc, char **argv) {
  ctx = isl_ctx_alloc();
  isl_options_set_on_error(ctx, ISL_ON_ERROR_CONTINUE);
  class = argv[1];
  for (int k = 3; k < argc; k++) {
    double least_alone = 1e9, least_whole = 1e9;
    char *text = NULL;
    for (int round = atoi(argv[2]); round > 0; round--) {
      FILE *file = fopen(argv[k], "r");
      free(text);
      double start = now();
      text = run(file);
      double whole = now() - start;
      fclose(file);
      if (IS("eliminate")) alone = whole;
      if (alone < least_alone) least_alone = alone;
      if (whole < least_whole) least_whole = whole;
    }
    printf("%s\n@ %e %e\n", text ? text : "failed", least_alone, least_whole);
    free(text);
  }
}
