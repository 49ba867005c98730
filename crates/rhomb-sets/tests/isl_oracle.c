/* Reads questions of four lines (operation, two unions of maps, a claimed result) and says whether isl agrees. */
#include <isl/ctx.h>
#include <isl/union_map.h>
#include <isl/union_set.h>
#include <stdio.h>
#include <string.h>

int main(void) {
  isl_ctx *ctx = isl_ctx_alloc();
  char *line[4] = {0};
  size_t capacity[4] = {0};
  for (;;) {
    for (int k = 0; k < 4; k++)
      if (getline(&line[k], &capacity[k], stdin) < 0) return 0;
    isl_union_map *a = isl_union_map_read_from_str(ctx, line[1]), *b = isl_union_map_read_from_str(ctx, line[2]);
    isl_union_map *answer = NULL;
#define OPERATION(name, ...) if (!strcmp(line[0], #name "\n")) answer = isl_union_map_##name(__VA_ARGS__)
    OPERATION(copy, a);
    OPERATION(reverse, a);
    OPERATION(lexmin, a);
    OPERATION(lexmax, a);
    OPERATION(curry, a);
    OPERATION(uncurry, a);
    OPERATION(zip, a);
    OPERATION(domain_map, a);
    OPERATION(range_map, a);
    OPERATION(deltas_map, a);
    OPERATION(range_factor_domain, a);
    OPERATION(range_factor_range, a);
    OPERATION(domain_factor_domain, a);
    OPERATION(domain_factor_range, a);
    OPERATION(union, a, b);
    OPERATION(intersect, a, b);
    OPERATION(subtract, a, b);
    OPERATION(apply_range, a, b);
    OPERATION(apply_domain, a, b);
    OPERATION(product, a, b);
    OPERATION(range_product, a, b);
    OPERATION(flat_range_product, a, b);
    OPERATION(domain_product, a, b);
    OPERATION(lex_lt_union_map, a, b);
    OPERATION(lex_le_union_map, a, b);
    OPERATION(intersect_domain, a, isl_union_map_range(b));
    OPERATION(intersect_range, a, isl_union_map_domain(b));
    OPERATION(subtract_domain, a, isl_union_map_range(b));
    OPERATION(subtract_range, a, isl_union_map_domain(b));
    isl_bool is_equal = isl_union_map_is_equal(answer, isl_union_map_read_from_str(ctx, line[3]));
    puts(is_equal == isl_bool_true ? "equal" : "different");
  }
}
