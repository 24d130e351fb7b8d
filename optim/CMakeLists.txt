reel_part(optim SOURCES optimizer.c pack.c schedule.c step.c)
