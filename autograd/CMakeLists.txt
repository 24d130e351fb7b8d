reel_part(autograd SOURCES
  apply.c array.c backward.c backward_plan.c copy.c create.c expression.c fusion.c hooks.c leaf.c
  object.c params.c print.c random.c scope.c slot.c state.c tape.c tensor.c
  ops/activation.c ops/arithmetic.c ops/batch_norm.c ops/conv.c ops/convert.c ops/index.c
  ops/loss.c ops/matmul.c ops/pointwise.c ops/pool.c ops/reduce.c ops/registry.c ops/softmax.c
  ops/view.c ops/window.c)
