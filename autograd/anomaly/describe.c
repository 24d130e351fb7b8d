/* The words for a bad element, and for the input that holds it. */
#include "autograd/anomaly/anomaly.h"
#include "autograd/finite.h"
#include "autograd/state.h"

#include <math.h>
#include <reel/ops.h>

static reel_shape place_in(reel_shape shape, int64_t index) {
    reel_shape place = shape;
    for (int axis = shape.rank - 1; axis >= 0; axis--) {
        place.dim[axis] = index % shape.dim[axis];
        index /= shape.dim[axis];
    }
    return place;
}

rl_spot rl_first_marked(reel_tensor x, reel_tensor bad) {
    rl_spot spot = {0};
    if (reel_item(reel_any(bad, REEL_ALL_AXES, false)) != 1) return spot;
    reel_tensor marks = reel_cast(reel_reshape(bad, REEL_SHAPE(-1)), REEL_F32);
    double index = reel_item(reel_argmax(marks, 0, false));
    if (!reel_ok()) return spot;
    spot.index = (int64_t)index;
    spot.value = reel_item(reel_select(reel_reshape(x, REEL_SHAPE(-1)), 0, spot.index));
    spot.found = reel_ok();
    char value[32] = "NaN";
    if (!isnan(spot.value))
        snprintf(value, sizeof value, isinf(spot.value) ? "%+g" : "%g", spot.value);
    reel_shape shape = reel_shape_of(x), place = place_in(shape, spot.index);
    snprintf(spot.text, sizeof spot.text, "%s at %.160s of %s%.160s", value, RL_SHAPE_TEXT(place),
             reel_dtype_name(reel_dtype_of(x)), RL_SHAPE_TEXT(shape));
    return spot;
}

rl_spot rl_first_bad(reel_tensor x) {
    if (rl_all_finite(x)) return (rl_spot){0};
    rl_spot nan = rl_first_marked(x, reel_isnan(x));
    return nan.found ? nan : rl_first_marked(x, reel_isinf(x));
}

/* A saved input may be autocast's copy, so a parameter is also known by its leaf. */
static bool is_entry(const rl_state_entry *entry, reel_tensor x, rl_edge source) {
    const rl_tensor *tensor = entry->tensor ? rl_tensor_use(entry->tensor) : NULL;
    return tensor && ((x && tensor->array.storage == rl_array_of(x)->storage) ||
                      (source.node && tensor->source.node == source.node));
}

rl_input_name rl_name_input(const rl_op_event *event, int input, reel_tensor x, rl_edge source) {
    rl_input_name name;
    const reel_op *maker = source.node ? source.node->op : NULL;
    if (maker)
        snprintf(name.text, sizeof name.text, "input %d (from %s)", input, maker->name);
    else
        snprintf(name.text, sizeof name.text, "input %d (%s)", input,
                 source.node ? "a parameter or another leaf" : "data, or made with no gradient");
    rl_state state = {0};
    if (reel_is_live(event->site->module)) rl_state_collect(event->site->module, &state);
    for (int i = 0; i < state.count; i++)
        if (is_entry(&state.items[i], x, source))
            snprintf(name.text, sizeof name.text, "input %d (the %s '%s')", input,
                     source.node ? "parameter" : "buffer", state.items[i].name);
    rl_state_free(&state);
    return name;
}
