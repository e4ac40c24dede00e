#ifndef ADCC_CXX_V1
#define ADCC_CXX_V1

#include <array>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <type_traits>
#include <utility>
#include <vector>
#if __cplusplus >= 202002L && __has_include(<span>)
#include <span>
#endif

// The same in every header. Headers of several releases meet in one program, so this text never changes: what a later
// release needs goes beside it, in a namespace with another number and under another guard.
namespace adcc::v1 {

// A call's failure. what() is "model.py:7: what went wrong".
class Error : public std::runtime_error {
public:
    Error(adcc_status code, const char *message, const char *name)
        : std::runtime_error(message), status_(code), exception_(name) {}
    adcc_status status() const noexcept { return status_; }
    const char *python_exception() const noexcept { return exception_; }  // such as "IndexError"

private:
    adcc_status status_;
    const char *exception_;
};

[[noreturn]] inline void fail(adcc_status status, const char *message, const char *exception = "ValueError") {
#ifdef __cpp_exceptions
    throw Error(status, message, exception);
#else
    std::fprintf(stderr, "%s: %s (adcc status %d)\n", exception, message, static_cast<int>(status));
    std::abort();
#endif
}

inline void check(const adcc_context &ctx, adcc_status status) {
    if (status != ADCC_OK) fail(status, ctx.message, ctx.exception);
}

// ---- Ownership

// A C struct that starts zeroed, is freed once, and can be moved but not copied.
template <class C, auto Free>
struct Owned : C {
    Owned() noexcept : C() {}
    Owned(Owned &&other) noexcept : C(std::exchange<C>(other, C())) {}
    Owned &operator=(Owned &&other) noexcept {
        const C taken = std::exchange<C>(other, C());
        *reset() = taken;
        return *this;
    }
    ~Owned() { Free(this); }

    // Frees it, and gives the struct for a C function to fill.
    C *reset() noexcept {
        Free(this);
        return this;
    }
};

template <auto Free, auto Use>
struct Context : Owned<adcc_context, Free> {
    // From now on, calls take all their memory from this buffer, which stays the caller's.
    void use(void *buffer, size_t bytes) noexcept { Use(this, buffer, bytes); }
};

template <class C, auto Free, auto Bytes>
struct Tape : Owned<C, Free> {
    size_t bytes() const noexcept { return Bytes(this); }
};

// ---- Arrays

// Contiguous elements in row-major order.
template <class T, size_t Rank>
struct View {
    T *data;
    int64_t shape[Rank];
};

// Only these kinds are known to be laid out as they seem. Much else has data() and size(), and strides besides.
template <class A> constexpr bool is_sequence = false;
template <class T, class Allocator> constexpr bool is_sequence<std::vector<T, Allocator>> = !std::is_same_v<T, bool>;
template <class T, size_t N> constexpr bool is_sequence<std::array<T, N>> = true;
template <class T, size_t N> constexpr bool is_sequence<T[N]> = true;
#if __cplusplus >= 202002L && __has_include(<span>)
template <class T, size_t N> constexpr bool is_sequence<std::span<T, N>> = true;
#endif

template <class A, class = void> constexpr bool is_eigen = false;
template <class A>
constexpr bool is_eigen<A, decltype(void(A::IsVectorAtCompileTime), void(*std::declval<A &>().data()))> = true;

// Of C's descriptors. A model's own struct may have members with these names, but never a C array or a pointer.
template <class A, class = void> constexpr bool is_array = false;
template <class A>
constexpr bool is_array<A, std::void_t<decltype(A::shape)>> = std::is_array_v<decltype(A::shape)>;
template <class A, class = void> constexpr bool is_list = false;
template <class A>
constexpr bool is_list<A, std::void_t<decltype(A::items)>> = std::is_pointer_v<decltype(A::items)>;

template <class A> constexpr bool is_view = false;
template <class T, size_t Rank> constexpr bool is_view<View<T, Rank>> = true;

// The elements of `array`. `Rank` only tells whether an Eigen vector is to be a matrix.
template <size_t Rank, class A>
auto elements(A &array) {
    using Plain = std::remove_cv_t<A>;
    if constexpr (is_view<Plain>) {
        return array;
    } else if constexpr (is_eigen<Plain>) {
        static_assert(A::IsVectorAtCompileTime || A::IsRowMajor,
                      "adcc: this matrix is column-major; declare it Eigen::RowMajor, or copy it to one that is");
        const int64_t rows = array.rows(), columns = array.cols();
        const bool gaps = (columns > 1 && array.colStride() != 1) || (rows > 1 && array.rowStride() != columns);
        if (gaps && rows > 0 && columns > 0)
            fail(ADCC_BAD_ARGUMENT, "the elements of an Eigen expression are not contiguous; copy it first");
        using T = std::remove_pointer_t<decltype(array.data())>;
        if constexpr (Rank == 1 && A::IsVectorAtCompileTime) return View<T, 1>{array.data(), {rows * columns}};
        else return View<T, 2>{array.data(), {rows, columns}};
    } else {
        static_assert(is_sequence<Plain>, "adcc: give a std::vector, std::array, std::span, C array, adcc::view, "
                                          "the right C descriptor, or an Eigen object that has memory (see .eval())");
        using T = std::remove_pointer_t<decltype(std::data(array))>;
        return View<T, 1>{std::data(array), {static_cast<int64_t>(std::size(array))}};
    }
}

// A pointer or a flat container as a row-major array: adcc::view(values, rows, columns).
template <class A, class... Extents>
auto view(A &&flat, Extents... extents) {
    static_assert(sizeof...(Extents) > 0 && (std::is_integral_v<Extents> && ...), "adcc: give each axis's size");
    if constexpr (std::is_pointer_v<std::remove_reference_t<A>>) {
        using T = std::remove_reference_t<decltype(*flat)>;
        return View<T, sizeof...(Extents)>{flat, {static_cast<int64_t>(extents)...}};
    } else {
        const auto all = v1::elements<1>(flat);
        static_assert(std::extent_v<decltype(all.shape)> == 1, "adcc: a view is made of one-dimensional elements");
        if ((1.0 * ... * static_cast<double>(extents)) != static_cast<double>(all.shape[0]))  // cannot overflow
            fail(ADCC_BAD_SHAPE, "the extents of adcc::view do not multiply to the size of its container");
        return v1::view(all.data, extents...);
    }
}

// To C, NULL means "zeros" or "not wanted". An empty container means neither, so its shape must be checked.
template <class T, bool Written, class Given>
T *address(Given *data) {
    static_assert(std::is_same_v<std::remove_const_t<Given>, T>, "adcc: the element type is not the model's");
    static_assert(!Written || !std::is_const_v<Given>, "adcc: this argument is written, so it cannot be const");
    static T nothing;
    return data ? const_cast<T *>(data) : &nothing;
}

// The C descriptor of an array or a list, as for a member of a struct: adcc::descriptor<adcc_f64_2>(matrix).
template <class C, bool Written = true, class A>
C descriptor(A &&array) {
    static_assert(is_array<C> || is_list<C>, "adcc: only arrays and lists have descriptors");
    if constexpr (is_list<C>) {
        const auto all = v1::elements<1>(array);
        static_assert(std::extent_v<decltype(all.shape)> == 1, "adcc: a list is one-dimensional");
        return {v1::address<std::remove_pointer_t<decltype(C::items)>, Written>(all.data), all.shape[0]};
    } else {
        constexpr size_t rank = std::extent_v<decltype(C::shape)>;
        const auto all = v1::elements<rank>(array);
        static_assert(std::extent_v<decltype(all.shape)> == rank, "adcc: the array has another rank; see adcc::view");
        C made{v1::address<std::remove_pointer_t<decltype(C::data)>, Written>(all.data), {}};
        for (size_t axis = 0; axis < rank; axis++) made.shape[axis] = all.shape[axis];
        return made;
    }
}

// ---- Parameters

// Stands for a C function's `C *`. It takes that pointer, nullptr, the C struct itself, or what `descriptor` takes.
// Where a tape may point into the argument, it is `Borrowed`.
template <class C, bool Written, bool Borrowed = false>
class Parameter {
    using Pointer = std::conditional_t<Written, C *, const C *>;

public:
    template <class A>
    Parameter(A &&given) {
        using Plain = std::remove_cv_t<std::remove_reference_t<A>>;
        if constexpr (!std::is_array_v<Plain> && std::is_convertible_v<Plain, Pointer> && !std::is_class_v<Plain>) {
            pointer_ = given;
        } else if constexpr (std::is_same_v<Plain, C> && (!Written || std::is_same_v<A, C &>)) {
            pointer_ = &given;
        } else if constexpr (std::is_same_v<Plain, C> && (is_array<C> || is_list<C>)) {
            own_ = given;  // its const does not cover the elements
        } else if constexpr (is_array<C> || is_list<C>) {
            static_assert(!Borrowed || std::is_lvalue_reference_v<A> || is_view<Plain>,
                          "adcc: the tape may point into this argument, so it cannot be a temporary");
            own_ = v1::descriptor<C, Written>(given);
        } else {
            static_assert(!sizeof(Plain), "adcc: give this argument as its C type, and as a variable if it is written");
        }
    }
    Parameter(const Parameter &) = delete;
    Parameter &operator=(const Parameter &) = delete;

    operator Pointer() const noexcept { return pointer_; }

private:
    C own_{};
    Pointer pointer_ = &own_;
};

template <class C, bool Borrowed = false> using In = Parameter<C, false, Borrowed>;
template <class C, bool Borrowed = false> using InOut = Parameter<C, true, Borrowed>;
template <class C> using Out = Parameter<C, true>;
inline constexpr bool borrowed = true;

// The entries of a sparse matrix, for which C takes a bare pointer.
using Entries = View<double, 1>;

inline double *entries(const adcc_pattern &pattern, Entries *values) {
    if (values && values->shape[0] != pattern.nonzeros)
        fail(ADCC_BAD_SHAPE, "the size of values is not the pattern's nonzeros");
    return values ? values->data : nullptr;
}

}  // namespace adcc::v1

namespace adcc {
using v1::descriptor, v1::Error, v1::view;
}

#endif  // ADCC_CXX_V1
