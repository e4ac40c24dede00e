// NEVER EDIT. A C++17 host as written for adcc 0.1, which must compile and pass with the header of every later release.
#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <stdexcept>
#include <type_traits>
#include <utility>
#include <vector>

#include "grad.h"

#define CHECK(...) ((__VA_ARGS__) ? void() : (std::fprintf(stderr, "host.cpp:%d\n", __LINE__), std::exit(1)))

namespace m = adcc::model;
using Vector = std::vector<double>;

template <class Owner, class C>
constexpr bool owns = std::is_base_of_v<C, Owner> && !std::is_copy_constructible_v<Owner> &&
                      std::is_nothrow_move_constructible_v<Owner> && std::is_move_assignable_v<Owner>;
static_assert(owns<m::Context, adcc_context> && owns<m::loss_tape, model_loss_tape>);
static_assert(owns<m::loss_pattern, adcc_pattern> && std::is_base_of_v<std::runtime_error, adcc::Error>);
static_assert(std::is_standard_layout_v<adcc_context> && std::is_trivially_copyable_v<adcc_context>);
static_assert(std::is_trivially_copyable_v<model_loss_tape> && std::is_trivially_copyable_v<adcc_pattern>);

int main() {
    m::Context ctx;
    const Vector w{1, 2};
    const std::array<double, 2> y{3, 4};
    Vector g(2), matrix(4);

    CHECK(m::loss(ctx, w, y, 2) == 70);
    CHECK(m::loss_grad(ctx, w, y, 1, g) == 35 && g == Vector{9, 48});
    CHECK(m::loss_vjp(ctx, w, y, 1, 2, g) == 35 && g == Vector{27, 144});
    CHECK(m::loss_grad(ctx, w, y, 1, nullptr) == 35);

    m::loss_tape tape;
    CHECK(m::loss_augmented(ctx, w, y, 1, tape) == 35);
    const m::loss_tape moved = std::move(tape);
    m::loss_reverse(ctx, moved, -2, g);
    CHECK(g == Vector{9, 48} && moved.bytes() == model_loss_tape_bytes(&moved));

    double tangent;
    CHECK(m::loss_jvp(ctx, w, y, 1, w, tangent) == 35 && tangent == 105);
    CHECK(m::loss_hvp(ctx, w, y, 1, 2, w, g) == 35 && g == Vector{36, 192});
    CHECK(m::loss_hessian(ctx, w, y, 1, 1, adcc::view(matrix, 2, 2)) == 35 && matrix == Vector{18, 0, 0, 48});
    m::squares_jacobian(ctx, w, nullptr, adcc::view(matrix.data(), 2, 2));
    CHECK(matrix == Vector{2, 0, 0, 4});

    m::loss_pattern of_hessian;
    m::loss_sparse_hessian_pattern(ctx, w, y, 1, 2, of_hessian, {{true}});
    CHECK(m::loss_sparse_hessian(ctx, w, y, 1, 2, of_hessian, g) == 35 && g == Vector{36, 96});
    m::squares_pattern of_jacobian;
    m::squares_sparse_jacobian_pattern(ctx, w, of_jacobian);
    m::squares_sparse_jacobian(ctx, w, nullptr, of_jacobian, g);
    CHECK(of_jacobian.nonzeros == 2 && g == Vector{2, 4});

    double state[] = {2, 3}, d_state[] = {1, 0}, d_k = 0;
    m::step_vjp(ctx, state, 5, d_state, d_k);
    CHECK(state[0] == 30 && d_state[1] == 10 && d_k == 6);

    Vector W{3, 4}, offsets{1};
    const std::vector<model_Layer> layers{{adcc::descriptor<adcc_f64_1>(W), 2, 5}};
    model_Pair pair;
    m::stack(ctx, layers, offsets, model_stack_extra{0.5, 7}, pair);
    CHECK(pair.first == 31.5 && pair.new_ == 8);

    const float cells[] = {1, 2, 3, 4};
    const int64_t rows[] = {1};
    static_assert(std::is_same_v<decltype(m::pick(ctx, adcc::view(cells, 2, 2), rows, 0, true)), float>);
    try {
        m::pick(ctx, adcc::view(cells, 2, 2), rows, 2, false);
        CHECK(false);
    } catch (const adcc::Error &error) {
        CHECK(error.status() == ADCC_OUT_OF_BOUNDS && !std::strcmp(error.python_exception(), "IndexError"));
        CHECK(std::strstr(error.what(), "model.py:35: "));
    }

    alignas(64) static char buffer[1 << 16];
    m::Context fixed;
    fixed.use(buffer, sizeof buffer);
    adcc_f64_1 kept = {};
    m::squares(fixed, w, kept);
    CHECK(kept.data[1] == 4);

    adcc_context plain = {};
    CHECK(model_squares(&plain, &kept, nullptr) == ADCC_OK);
    model_context_free(&plain);
    std::puts("done");
}
