// Calls cxx_model.py through the C++ layer. Each REFUSED line must not compile, and give the message that it quotes.
#include <cstdio>
#include <cstring>
#include <deque>
#ifdef WITH_EIGEN
#include <Eigen/Core>
#endif

#include "m.h"

#define CHECK(...) ((__VA_ARGS__) ? void() : (std::fprintf(stderr, "line %d failed\n", __LINE__), std::exit(1)))
#define THROWS(expected, ...) CHECK(status_of([&] { __VA_ARGS__; }) == expected)
#ifdef WITH_MISTAKES
#define REFUSED(message, ...) __VA_ARGS__
#else
#define REFUSED(message, ...)
#endif

namespace m = adcc::m;
using Vector = std::vector<double>;

template <class Call>
adcc_status status_of(Call call) {
    try {
        call();
    } catch (const adcc::Error &error) {
        return error.status();
    }
    return ADCC_OK;
}

static void containers(m::Context &ctx) {
    const Vector A{1, 2, 3, 4, 5, 6};
    const std::array<double, 3> x{1, 10, 100};
    double plain[3] = {1, 10, 100}, d_k = 0;
    Vector d_A(6, -1);
    CHECK(m::form_grad(ctx, adcc::view(A, 2, 3), x, 2, adcc::view(d_A, 2, 3), d_k) == 642);
    CHECK(d_A == Vector{2, 20, 200, 0, 0, 0} && d_k == 321);
    CHECK(m::form_vjp(ctx, adcc::view(A.data(), 2, 3), plain, 2, 10, nullptr, &d_k) == 642 && d_k == 11 * 321);
    const adcc_f64_1 described = {plain, {3}};
    CHECK(m::form(ctx, adcc_f64_2{plain, {1, 3}}, &described, 1) == 10101);
    m::double_(ctx, described);
    CHECK(plain[1] == 100);

    adcc_f64_1 kept = {};
    m::cubes(ctx, Vector{2, 3}, kept);
    CHECK(kept.shape[0] == 2 && kept.data[1] == 27);
    Vector empty;
    m::cubes(ctx, empty, empty);
    THROWS(ADCC_BAD_SHAPE, m::cubes(ctx, x, empty));
    THROWS(ADCC_BAD_SHAPE, m::cubes_vjp(ctx, x, nullptr, empty, plain));
    THROWS(ADCC_BAD_SHAPE, adcc::view(A, 2, 4));
#if __cplusplus >= 202002L
    Vector out(3);
    m::cubes(ctx, std::span(A).subspan(1, 2), std::span(out).last<2>());
    CHECK(out == Vector{0, 8, 27});
#endif
    REFUSED("cannot be const", m::double_(ctx, A));
    REFUSED("element type", m::cubes(ctx, std::vector<float>(1), nullptr));
    REFUSED("another rank", m::form(ctx, A, x, 1));
    REFUSED("give a std::vector", m::cubes(ctx, std::deque<double>(1), nullptr));
    REFUSED("cannot be a temporary", m::form_tape tape; m::form_augmented(ctx, adcc::view(A, 2, 3), Vector(3), 1, tape));
}

static void errors(m::Context &ctx) {
    m_Cell cell = {{nullptr, {0}}, 1};
    try {
        m::advance(ctx, cell, Vector{1});
        CHECK(false);
    } catch (const adcc::Error &error) {
        CHECK(error.status() == ADCC_OUT_OF_BOUNDS && !std::strcmp(error.python_exception(), "IndexError"));
        CHECK(std::strstr(error.what(), "cxx_model.py:"));
    }
}

static void structs(m::Context &ctx) {
    Vector data{2}, d_data{0}, rates{0, 5}, d_rates{9, 9};
    m_Cell cell = {adcc::descriptor<adcc_f64_1>(data), 3};
    m_Cell_grad d_cell = {adcc::descriptor<adcc_f64_1>(d_data), 0};
    CHECK(m::advance_grad(ctx, cell, rates, d_cell, d_rates) == 30);
    CHECK(cell.shape == 15 && d_data[0] == 15 && d_cell.shape == 10 && d_rates == Vector{0, 6});
    REFUSED("as a variable", m::advance(ctx, std::as_const(cell), rates));
}

static void ownership() {
    static_assert(!std::is_copy_constructible_v<m::Context> && std::is_nothrow_move_constructible_v<m::Context>);
    static_assert(!std::is_copy_constructible_v<m::double_tape> && !std::is_copy_assignable_v<m::cubes_pattern>);
    m::Context first;
    std::vector<m::double_tape> tapes;
    Vector x{1}, d_x{1};
    m::double_augmented(first, x, tapes.emplace_back());
    x[0] = 2;
    m::double_augmented(first, x, tapes.back());  // frees what it held
    m::Context ctx = std::move(first);
    for (int i = 0; i < 2; i++) m::double_augmented(ctx, x, tapes.emplace_back());
    for (auto tape = tapes.rbegin(); tape != tapes.rend(); ++tape) m::double_reverse(ctx, *tape, d_x);
    CHECK(x[0] == 256 && d_x[0] == 8 * 128 && tapes[0].bytes() > 0);
    tapes[0] = std::move(tapes[1]);
    THROWS(ADCC_BAD_TAPE, m::double_reverse(ctx, tapes[1], d_x));

    alignas(64) char buffer[64];
    ctx.use(buffer, sizeof buffer);
    THROWS(ADCC_NO_MEMORY, m::double_augmented(ctx, x, tapes[0]));
}

static void modes(m::Context &ctx) {
    const Vector x{1, 2}, v{1, 10}, ones{1, 1};
    Vector y(2), out(2), matrix(4);
    m::cubes_jvp(ctx, x, y, v, out);
    CHECK(y == Vector{1, 8} && out == Vector{3, 120});
    m::cubes_hvp(ctx, x, nullptr, ones, v, out);
    CHECK(out == Vector{6, 120});
    m::cubes_jacobian(ctx, x, nullptr, adcc::view(matrix, 2, 2));
    CHECK(matrix == Vector{3, 0, 0, 12});
    m::cubes_hessian(ctx, x, nullptr, ones, adcc::view(matrix, 2, 2));
    CHECK(matrix == Vector{6, 0, 0, 12});

    m::cubes_pattern pattern;
    m::cubes_sparse_jacobian_pattern(ctx, x, pattern, {false});
    CHECK(pattern.columns == 0);
    m::cubes_sparse_jacobian_pattern(ctx, x, pattern);
    m::cubes_sparse_jacobian(ctx, x, nullptr, pattern, out);
    CHECK(pattern.column_indices[1] == 1 && out == Vector{3, 12});
    THROWS(ADCC_BAD_SHAPE, m::cubes_sparse_jacobian(ctx, x, nullptr, pattern, matrix));
}

#ifdef WITH_EIGEN
static void eigen(m::Context &ctx) {
    using Rows = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
    Rows A(2, 3), d_A(2, 3);
    A << 1, 2, 3, 4, 5, 6;
    Eigen::MatrixXd columns = A;
    const Eigen::Vector3d x(1, 10, 100);
    CHECK(m::form_grad(ctx, A, x, 1, d_A, nullptr) == 321 && d_A(0, 2) == 100 && d_A(1, 0) == 0);
    CHECK(m::form(ctx, A.bottomRows(1), A.row(0).array(), 1) == 32);
    CHECK(m::form(ctx, columns.transpose(), x.head(2), 1) == 41);
    CHECK(m::form(ctx, x, x.tail<1>(), 1) == 100);
    m::double_(ctx, columns.col(1));
    CHECK(columns(1, 1) == 25);
    THROWS(ADCC_BAD_ARGUMENT, m::form(ctx, A.leftCols(2), x.head(2), 1));
    THROWS(ADCC_BAD_ARGUMENT, m::form(ctx, A, columns.row(0), 1));
    THROWS(ADCC_BAD_ARGUMENT, m::double_(ctx, A.col(0)));
    THROWS(ADCC_BAD_ARGUMENT, m::double_(ctx, A.diagonal()));
    THROWS(ADCC_BAD_ARGUMENT, m::double_(ctx, Eigen::Map<Eigen::VectorXd, 0, Eigen::InnerStride<2>>(A.data(), 3)));
    REFUSED("column-major", m::form(ctx, columns, x, 1));
    REFUSED("column-major", m::form(ctx, A.transpose(), x, 1));
    REFUSED("has memory", m::form(ctx, A, x + x, 1));
    REFUSED("has memory", m::form(ctx, A, x.reverse(), 1));
}
#endif

int main() {
    m::Context ctx;
    containers(ctx);
    errors(ctx);
    structs(ctx);
    ownership();
    modes(ctx);
#ifdef WITH_EIGEN
    eigen(ctx);
#endif
    std::puts("done");
}
