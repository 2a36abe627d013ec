/* From a stretch of ticks to its culprits.
 *
 * When a function takes more time, so do all its callers, and often its callees. The culprit is
 * the innermost of them that accounts for most of the rise, and that its owner would know: one
 * with a name, outside libc. Its samples are then set aside, and the rest may have another.
 * A component of the kernel is a culprit beside any function. */
#pragma once

#include "judge/finding.h"

typedef VEC(struct assessment) assessment_list;

/* The suspects whose loads have risen most, the highest score first. The caller frees the list. */
assessment_list blame_candidates(const struct baseline *baseline, struct stretch stretch);

/* Adds a finding for each culprit behind the candidates that reach the score and matter. They
 * have their assessments, ranks, stacks and components. */
void blame(const struct baseline *baseline, struct stretch stretch, double least_score,
           finding_list *out);
