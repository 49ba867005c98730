/* Fills, indexes, joins, sorts and updates tables in memory, and prints a hash of every row that it reads.
 * The argument is the number of rows. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "sqlite3.h"

static uint64_t digest = 0xcbf29ce484222325u;

static int take_row(void *unused, int n, char **values, char **names) {
  for (int i = 0; i < n; i++)
    for (const char *c = values[i] ? values[i] : "null"; *c; c++) digest = (digest ^ (unsigned char)*c) * 0x100000001b3u;
  return 0;
}

static void run(sqlite3 *db, const char *sql) {
  char *error;
  if (sqlite3_exec(db, sql, take_row, 0, &error)) fprintf(stderr, "%s: %s\n", sql, error), exit(1);
}

int main(int argc, char **argv) {
  int n = argc > 1 ? atoi(argv[1]) : 100000;
  sqlite3 *db;
  char sql[512];
  if (sqlite3_open(":memory:", &db)) return 1;
  run(db, "create table item(id integer primary key, kind int, name text, price real);"
          "create table sale(item int, day int, count int, note text); begin");
  snprintf(sql, sizeof sql,
           "with recursive k(i) as (select 1 union all select i + 1 from k where i < %d) insert into item "
           "select i, i * 7919 %% 211, printf('item-%%x-%%d', i * 2654435761 %% 1000003, i %% 97), i * 31 %% 1009 / 7.0 from k", n);
  run(db, sql);
  for (int i = 0; i < n / 2; i++) {
    snprintf(sql, sizeof sql, "insert into sale values(%d, %d, %d, '{\"a\":[%d,%d.5]}')", (int)(i * 7907LL % n) + 1, i % 365, i % 13, i, i % 7);
    run(db, sql);
  }
  run(db, "commit; create index by_name on item(name); create index by_item on sale(item, day); analyze");
  run(db, "select kind, count(*), sum(price), max(name) from item group by kind order by 3, 1");
  run(db, "select name, sum(count * price) s from item join sale on id = item group by name order by s desc, name limit 500");
  run(db, "select count(*), avg(length(replace(upper(name), '-', ''))) from item where name like '%a_3%' or name glob '*7-[1-4]'");
  run(db, "select id, sum(price) over (partition by kind order by id rows 5 preceding) from item where id % 3 = 0");
  run(db, "select sum(json_extract(note, '$.a[1]')), max(date('2020-01-01', '+' || day || ' days')) from sale");
  run(db, "update item set price = price * 1.5, name = name || 'x' where kind % 3 = 0; delete from sale where day % 5 = 0");
  for (int i = 0; i < n / 5; i++) {
    snprintf(sql, sizeof sql, "select name, (select total(count) from sale where item = id) from item where id between %d and %d", 5 * i, 5 * i + 3);
    run(db, sql);
  }
  run(db, "pragma integrity_check");
  sqlite3_close(db);
  printf("hash %016llx\n", (unsigned long long)digest);
  return 0;
}
