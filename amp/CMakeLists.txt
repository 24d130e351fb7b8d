reel_part(amp SOURCES amp.c)
