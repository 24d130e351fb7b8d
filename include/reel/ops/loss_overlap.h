/* Losses of the overlap between masks, and between boxes. */
#ifndef REEL_OPS_LOSS_OVERLAP_H
#define REEL_OPS_LOSS_OVERLAP_H

#include <reel/ops/loss_reduction.h>

REEL_BEGIN_DECLS

typedef struct reel_dice_loss_options {
    size_t struct_size;
    reel_reduction reduction;
    double smooth;
} reel_dice_loss_options;
#define REEL_DICE_LOSS_DEFAULTS_() .smooth = 1,

/* 1 - (2 sum(p t) + smooth) / (sum(p) + sum(t) + smooth), for probabilities p and a target t of one
 * shape. The sums run over `axes`: for [N, C, H, W], REEL_AXES(2, 3) gives a loss for each sample
 * and class. 0 / 0 counts as 1. */
#define reel_dice_loss(...)                                                            \
    REEL_CALL3_(reel_dice_loss_with, reel_dice_loss_options, REEL_DICE_LOSS_DEFAULTS_, \
                __VA_ARGS__, )
REEL_API reel_tensor reel_dice_loss_with(reel_tensor probabilities, reel_tensor target,
                                         reel_axes axes, const reel_dice_loss_options *options);
REEL_API void reel_dice_loss_defaults(reel_dice_loss_options *options, size_t size);

typedef struct reel_tversky_loss_options {
    size_t struct_size;
    reel_reduction reduction;
    double alpha, beta; /* the weights of false positives and of false negatives */
    double smooth;
    double gamma; /* the focal Tversky loss is this power of it; Abraham and Khan's is 0.75 */
} reel_tversky_loss_options;
#define REEL_TVERSKY_LOSS_DEFAULTS_() .alpha = 0.5, .beta = 0.5, .smooth = 1, .gamma = 1,

/* Likewise 1 - (TP + smooth) / (TP + alpha FP + beta FN + smooth), where TP = sum(p t),
 * FP = sum(p (1 - t)) and FN = sum((1 - p) t). */
#define reel_tversky_loss(...)                                                                  \
    REEL_CALL3_(reel_tversky_loss_with, reel_tversky_loss_options, REEL_TVERSKY_LOSS_DEFAULTS_, \
                __VA_ARGS__, )
REEL_API reel_tensor reel_tversky_loss_with(reel_tensor probabilities, reel_tensor target,
                                            reel_axes axes,
                                            const reel_tversky_loss_options *options);
REEL_API void reel_tversky_loss_defaults(reel_tversky_loss_options *options, size_t size);

typedef struct reel_box_loss_options {
    size_t struct_size;
    reel_reduction reduction;
    double eps; /* is added to denominators */
} reel_box_loss_options;
#define REEL_BOX_LOSS_DEFAULTS_() .reduction = REEL_NO_REDUCTION, .eps = 1e-7,

/* 1 - intersection / union, for each pair from boxes [..., 4] and a target of that shape. A box is
 * (x1, y1, x2, y2), with x1 <= x2 and y1 <= y2. As in torchvision, the default is no reduction, and
 * the mean over no boxes is 0. */
#define reel_box_iou_loss(...)                                                          \
    REEL_CALL2_(reel_box_iou_loss_with, reel_box_loss_options, REEL_BOX_LOSS_DEFAULTS_, \
                __VA_ARGS__, )
REEL_API reel_tensor reel_box_iou_loss_with(reel_tensor boxes, reel_tensor target,
                                            const reel_box_loss_options *options);
/* GIoU adds the share of the box around both that neither covers. */
#define reel_generalized_box_iou_loss(...)                                 \
    REEL_CALL2_(reel_generalized_box_iou_loss_with, reel_box_loss_options, \
                REEL_BOX_LOSS_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_tensor reel_generalized_box_iou_loss_with(reel_tensor boxes, reel_tensor target,
                                                        const reel_box_loss_options *options);
/* DIoU adds the squared distance of the centres over that box's squared diagonal. */
#define reel_distance_box_iou_loss(...)                                                          \
    REEL_CALL2_(reel_distance_box_iou_loss_with, reel_box_loss_options, REEL_BOX_LOSS_DEFAULTS_, \
                __VA_ARGS__, )
REEL_API reel_tensor reel_distance_box_iou_loss_with(reel_tensor boxes, reel_tensor target,
                                                     const reel_box_loss_options *options);
/* CIoU adds to DIoU a term for the difference in aspect ratio. */
#define reel_complete_box_iou_loss(...)                                                          \
    REEL_CALL2_(reel_complete_box_iou_loss_with, reel_box_loss_options, REEL_BOX_LOSS_DEFAULTS_, \
                __VA_ARGS__, )
REEL_API reel_tensor reel_complete_box_iou_loss_with(reel_tensor boxes, reel_tensor target,
                                                     const reel_box_loss_options *options);
REEL_API void reel_box_loss_defaults(reel_box_loss_options *options, size_t size);

REEL_END_DECLS
#endif
