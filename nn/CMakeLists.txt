reel_part(nn SOURCES
  backward_hooks.c batch_norm.c conv.c forward.c functions.c layer.c linear.c module.c sequential.c)
