file(GLOB sources CONFIGURE_DEPENDS *.c)
reel_part(base SOURCES ${sources})
set_source_files_properties(version.c PROPERTIES COMPILE_DEFINITIONS RL_VERSION="${PROJECT_VERSION}")
