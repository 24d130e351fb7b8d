/* Losses for generative adversarial networks. */
#ifndef REEL_OPS_LOSS_ADVERSARIAL_H
#define REEL_OPS_LOSS_ADVERSARIAL_H

#include <reel/ops/loss_reduction.h>

REEL_BEGIN_DECLS

/* For the scores r of real and f of generated samples: the discriminator's loss; the generator's.
 */
typedef enum reel_gan_kind {
    REEL_GAN_LOGISTIC,      /* -log sigmoid(r) - log sigmoid(-f);  -log sigmoid(f) */
    REEL_GAN_HINGE,         /* relu(1 - r) + relu(1 + f);          -f */
    REEL_GAN_LEAST_SQUARES, /* (r - 1)^2 / 2 + f^2 / 2;            (f - 1)^2 / 2 */
    REEL_GAN_WASSERSTEIN,   /* -r + f;                             -f */
} reel_gan_kind;

typedef struct reel_gan_loss_options {
    size_t struct_size;
    reel_reduction reduction;
    reel_gan_kind kind;
} reel_gan_loss_options;

/* Each of the two terms is reduced by itself, so with a reduction the shapes may differ. */
#define reel_discriminator_loss(...)                                                    \
    REEL_CALL2_(reel_discriminator_loss_with, reel_gan_loss_options, REEL_NO_DEFAULTS_, \
                __VA_ARGS__, )
REEL_API reel_tensor reel_discriminator_loss_with(reel_tensor real, reel_tensor fake,
                                                  const reel_gan_loss_options *options);
#define reel_generator_loss(...) \
    REEL_CALL1_(reel_generator_loss_with, reel_gan_loss_options, REEL_NO_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_tensor reel_generator_loss_with(reel_tensor fake,
                                              const reel_gan_loss_options *options);
REEL_API void reel_gan_loss_defaults(reel_gan_loss_options *options, size_t size);

typedef struct reel_gradient_penalty_options {
    size_t struct_size;
    reel_reduction reduction;
    double target_norm; /* 1 for WGAN-GP, and 0 for the R1 penalty */
} reel_gradient_penalty_options;
#define REEL_GRADIENT_PENALTY_DEFAULTS_() .target_norm = 1,

/* For each sample of x [N, ...], (|d sum(scores) / dx| - target_norm)^2. `x` must have required a
 * gradient when the scores were computed from it. */
#define reel_gradient_penalty(...)                                         \
    REEL_CALL2_(reel_gradient_penalty_with, reel_gradient_penalty_options, \
                REEL_GRADIENT_PENALTY_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_tensor reel_gradient_penalty_with(reel_tensor scores, reel_tensor x,
                                                const reel_gradient_penalty_options *options);
REEL_API void reel_gradient_penalty_defaults(reel_gradient_penalty_options *options, size_t size);

REEL_END_DECLS
#endif
