/* Reads questions of four lines (operation, two maps, a claimed result) and says whether isl agrees. */
#include <isl/ctx.h>
#include <isl/map.h>
#include <stdio.h>
#include <string.h>

int main(void) {
  isl_ctx *ctx = isl_ctx_alloc();
  char *line[4] = {0};
  size_t capacity[4] = {0};
  for (;;) {
    for (int k = 0; k < 4; k++)
      if (getline(&line[k], &capacity[k], stdin) < 0) return 0;
    isl_map *a = isl_map_read_from_str(ctx, line[1]), *b = isl_map_read_from_str(ctx, line[2]);
    isl_map *answer = NULL;
#define OPERATION(name, ...) if (!strcmp(line[0], #name "\n")) answer = isl_map_##name(__VA_ARGS__)
    OPERATION(copy, a);
    OPERATION(reverse, a);
    OPERATION(lexmin, a);
    OPERATION(lexmax, a);
    OPERATION(union, a, b);
    OPERATION(intersect, a, b);
    OPERATION(subtract, a, b);
    OPERATION(apply_range, a, b);
    puts(isl_map_is_equal(answer, isl_map_read_from_str(ctx, line[3])) == isl_bool_true ? "equal" : "different");
  }
}
