reel_part(base SOURCES dtype.c error.c heap.c index_map.c options.c shape.c status_line.c
  version.c thread.c
  whereabouts.c)
set_source_files_properties(version.c PROPERTIES COMPILE_DEFINITIONS RL_VERSION="${PROJECT_VERSION}")
