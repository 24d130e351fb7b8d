reel_part(data SOURCES dataset.c loader.c shuffle.c)
