/* Runs the Lua script that its argument names. */
#include <stdio.h>

#include "lauxlib.h"
#include "lualib.h"

int main(int argc, char **argv) {
  lua_State *state = luaL_newstate();
  luaL_openlibs(state);
  if (argc > 1 && luaL_dofile(state, argv[1])) return fprintf(stderr, "%s\n", lua_tostring(state, -1)), 1;
  lua_close(state);
  return 0;
}
