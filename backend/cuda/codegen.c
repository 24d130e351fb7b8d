#include "backend/cuda/codegen.h"

#include "backend/cuda/embedded.h"
#include "base/heap.h"

#include <stdio.h>

/* In a template, $0 to $2 are the operands, $u is a cast to unsigned (so that integers wrap), and
 * $f is the suffix of the f32 math functions. */
static const struct {
    const char *real, *integer;
} templates[RL_OPCODE_COUNT] = {
    [RL_NEG] = {"-$0", "0 - $u$0"},
    [RL_ABS] = {"fabs$f($0)", "$0 < 0 ? 0 - $u$0 : $u$0"},
    [RL_ADD] = {"$0 + $1", "$u$0 + $u$1"},
    [RL_SUB] = {"$0 - $1", "$u$0 - $u$1"},
    [RL_MUL] = {"$0 * $1", "$u$0 * $u$1"},
    [RL_FMA] = {"fma$f($0, $1, $2)", "$u$0 * $u$1 + $u$2"},
    [RL_MAXIMUM] = {"$0 > $1 || $0 != $0 ? $0 : $1", "$0 > $1 ? $0 : $1"},
    [RL_MINIMUM] = {"$0 < $1 || $0 != $0 ? $0 : $1", "$0 < $1 ? $0 : $1"},
    [RL_EQ] = {"$0 == $1", "$0 == $1"},
    [RL_NE] = {"$0 != $1", "$0 != $1"},
    [RL_LT] = {"$0 < $1", "$0 < $1"},
    [RL_LE] = {"$0 <= $1", "$0 <= $1"},
    [RL_WHERE] = {"$0 ? $1 : $2", "$0 ? $1 : $2"},
    [RL_DIV] = {"$0 / $1", "$1 == 0 ? 0 : $1 == -1 ? 0 - $u$0 : $u($0 / $1)"},
    [RL_FMOD] = {"fmod$f($0, $1)", "$1 == 0 || $1 == -1 ? 0 : $0 % $1"},
    [RL_POW] = {"pow$f($0, $1)", "integer_power($0, $1)"},
    [RL_SQRT] = {"sqrt$f($0)"},
    [RL_FLOOR] = {"floor$f($0)"},
    [RL_RINT] = {"rint$f($0)"},
    [RL_EXP] = {"exp$f($0)"},
    [RL_EXP2] = {"exp2$f($0)"},
    [RL_EXPM1] = {"expm1$f($0)"},
    [RL_LOG] = {"log$f($0)"},
    [RL_LOG2] = {"log2$f($0)"},
    [RL_LOG10] = {"log10$f($0)"},
    [RL_LOG1P] = {"log1p$f($0)"},
    [RL_SIN] = {"sin$f($0)"},
    [RL_COS] = {"cos$f($0)"},
    [RL_TAN] = {"tan$f($0)"},
    [RL_ASIN] = {"asin$f($0)"},
    [RL_ACOS] = {"acos$f($0)"},
    [RL_ATAN] = {"atan$f($0)"},
    [RL_SINH] = {"sinh$f($0)"},
    [RL_COSH] = {"cosh$f($0)"},
    [RL_TANH] = {"tanh$f($0)"},
    [RL_ASINH] = {"asinh$f($0)"},
    [RL_ACOSH] = {"acosh$f($0)"},
    [RL_ATANH] = {"atanh$f($0)"},
    [RL_ERF] = {"erf$f($0)"},
    [RL_ERFC] = {"erfc$f($0)"},
    [RL_LGAMMA] = {"lgamma$f($0)"},
    [RL_COPYSIGN] = {"copysign$f($0, $1)"},
    [RL_ATAN2] = {"atan2$f($0, $1)"},
    [RL_HYPOT] = {"hypot$f($0, $1)"},
};

/* How each dtype is stored, and what goes before a parenthesised value to widen or to narrow it. */
static const struct {
    const char *stored, *widen, *narrow;
} types[RL_DTYPE_COUNT] = {
    [REEL_F64] = {"double", "", "(double)"},
    [REEL_F32] = {"float", "", "(float)"},
    [REEL_F16] = {"unsigned short", "f16_to_float", "float_to_f16"},
    [REEL_BF16] = {"unsigned short", "bf16_to_float", "float_to_bf16"},
    [REEL_I64] = {"long long", "", "(long long)"},
    [REEL_I32] = {"int", "", "(int)"},
    [REEL_I8] = {"signed char", "", "(signed char)"},
    [REEL_U8] = {"unsigned char", "", "(unsigned char)"},
    [REEL_BOOL] = {"unsigned char", "", "0 != "},
};

static const char *template_for(const rl_step *step, reel_dtype operands) {
    bool real = reel_dtype_is_float(operands);
    if (step->opcode != RL_CAST)
        return real ? templates[step->opcode].real : templates[step->opcode].integer;
    if (!real || reel_dtype_is_float(step->dtype) || step->dtype == REEL_BOOL) return "$0";
    return step->dtype == REEL_I64 ? "TRUNCATE_TO_I64($0)" : "TRUNCATE_TO_I32($0)";
}

static void write_operation(FILE *text, const rl_program *program, const rl_step *step) {
    reel_dtype operands = rl_compute_dtype(program->step[step->operand[step->operands - 1]].dtype);
    fprintf(text, "%s(", types[step->dtype].narrow);
    for (const char *c = template_for(step, operands); *c; c++) {
        if (*c != '$')
            fputc(*c, text);
        else if (*++c == 'u')
            fputs(operands == REEL_I64 ? "(unsigned long long)" : "(unsigned)", text);
        else if (*c == 'f')
            fputs(operands == REEL_F32 ? "f" : "", text);
        else
            fprintf(text, "v%d", step->operand[*c - '0']);
    }
    fputc(')', text);
}

/* Step i gives `s<i>`, rounded as it would be stored, and `v<i>`, the same in the compute dtype. */
static void write_step(FILE *text, const rl_program *program, int i, int *literals) {
    const rl_step *step = &program->step[i];
    reel_dtype compute = rl_compute_dtype(step->dtype);
    if (step->opcode == RL_LITERAL) {
        fprintf(text, "      %s v%d = args.literal[%d].%s;\n", types[compute].stored, i,
                (*literals)++, reel_dtype_name(compute));
        return;
    }
    fprintf(text, "      %s s%d = ", types[step->dtype].stored, i);
    if (step->opcode == RL_INPUT)
        fprintf(text, "in%d.at[lane]", step->operand[0]);
    else
        write_operation(text, program, step);
    fprintf(text, ";\n      %s v%d = %s(s%d);\n", types[compute].stored, i,
            types[step->dtype].widen, i);
}

static void write_transfer(FILE *text, const char *macro, reel_dtype dtype, const char *name,
                           int number, int operand) {
    fprintf(text, "    %s(pack_%s, %s, %s%d, %d)\n", macro, reel_dtype_name(dtype),
            types[dtype].stored, name, number, operand);
}

static void write_body(FILE *text, const rl_program *program) {
    for (int i = 0; i < program->steps; i++) {
        const rl_step *step = &program->step[i];
        if (step->opcode == RL_INPUT)
            write_transfer(text, "LOAD", step->dtype, "in", step->operand[0], step->operand[0]);
    }
    for (int i = 0; i < program->outputs; i++)
        fprintf(text, "    DECLARE(pack_%s, out%d)\n",
                reel_dtype_name(program->step[program->output[i]].dtype), i);
    fputs("    EACH_LANE {\n", text);
    for (int i = 0, literals = 0; i < program->steps; i++) write_step(text, program, i, &literals);
    for (int i = 0; i < program->outputs; i++)
        fprintf(text, "      out%d.at[lane] = s%d;\n", i, program->output[i]);
    fputs("    }\n", text);
    for (int i = 0; i < program->outputs; i++)
        write_transfer(text, "STORE", program->step[program->output[i]].dtype, "out", i,
                       program->inputs + i);
}

int rl_map_lanes(const rl_program *program) {
    bool halves = false;
    for (int i = 0; i < program->steps; i++)
        halves |= program->step[i].opcode == RL_INPUT && rl_is_half(program->step[i].dtype);
    for (int i = 0; i < program->outputs; i++)
        halves |= rl_is_half(program->step[program->output[i]].dtype);
    return halves ? 8 : 4;
}

static void write_constants(FILE *text, const rl_program *program, rl_map_access access) {
    fprintf(text, "#define LANES %d\n#define OPERANDS %d\n", rl_map_lanes(program),
            program->inputs + program->outputs);
    if (access.rank > 0)
        fprintf(text, "#define RANK %d\n#define RAGGED %d\n#define SPREAD %d\n", access.rank,
                access.ragged, access.spread);
}

char *rl_map_source(const rl_program *program, rl_map_access access) {
    char *source = NULL;
    size_t length = 0;
    FILE *text = open_memstream(&source, &length);
    if (text) {
        write_constants(text, program, access);
        fputs(rl_map_prelude, text);
        fputs("\nRL_KERNEL(map, rl_map_args) {\n  RL_FOR_EACH(group, args.groups) {\n    "
              "LOCATE(group)\n",
              text);
        write_body(text, program);
        fputs("  }\n}\n", text);
        bool failed = ferror(text);
        if (fclose(text) == 0 && !failed) return source;
    }
    free(source);
    reel_fail(REEL_ERROR_MEMORY, "out of host memory for a kernel's source");
    return NULL;
}
