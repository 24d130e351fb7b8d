reel_part(base SOURCES dtype.c error.c heap.c index_map.c options.c shape.c)
