/* std::atomic_ref with a scope, on the atomics of atomic.h. */
#ifndef EMBERQ_DETAIL_ATOMIC_REF_HPP
#define EMBERQ_DETAIL_ATOMIC_REF_HPP

#include <emberq/atomic.h>
#include <emberq/detail/value.hpp>
#include <emberq/detail/wait.h>

#ifndef EMBERQ_DEVICE_ONLY
#include <atomic>
#endif

namespace embq
{
namespace detail
{

/* A std::memory_order, or one of the C names, which have the same values. */
struct order {
    EMBERQ_MEMBER order(int name) : value(name)
    {
    }

#ifndef EMBERQ_DEVICE_ONLY
    static_assert((int)std::memory_order_acquire == EMBERQ_ACQUIRE &&
                  (int)std::memory_order_seq_cst == EMBERQ_SEQ_CST);

    EMBERQ_MEMBER order(std::memory_order name)
        : value(name == std::memory_order_consume ? EMBERQ_ACQUIRE : (int)name)
    {
    }
#endif

    /* The weakest that is as strong as both. */
    EMBERQ_MEMBER int with(order other) const
    {
        if (value == EMBERQ_RELEASE && other.value == EMBERQ_ACQUIRE)
            return EMBERQ_ACQ_REL;
        return value > other.value ? value : other.value;
    }

    int value; /* NOLINT(misc-non-private-member-variables-in-classes) */
};

template <emberq_u64 Size> struct word_of {
    using type = emberq_u64;
};

template <> struct word_of<4> {
    using type = emberq_u32;
};

/* What is added to a T, and how much a 1 of that is in its word if it is a pointer. */
template <class T> struct step_of {
    using type = T;
    static constexpr bool is_pointer = false;
};

template <class T> struct step_of<T *> {
    using type = emberq_i64;
    using target = T;
    static constexpr bool is_pointer = true;
};

} // namespace detail

template <class T, int Scope = EMBERQ_SCOPE_SYSTEM> class atomic_ref
{
    EMBERQ_REQUIRE_COPYABLE("atomic_ref", T);
    static_assert(!__is_trivially_copyable(T) || sizeof(T) == 4 || sizeof(T) == 8,
                  "embq::atomic_ref<T> needs a T of 4 or 8 bytes");
    static_assert(Scope >= EMBERQ_SCOPE_BLOCK && Scope <= EMBERQ_SCOPE_SYSTEM,
                  "the scope of embq::atomic_ref is one of EMBERQ_SCOPE_*");

    using word = typename detail::word_of<sizeof(T)>::type;
    using order = detail::order;

    static constexpr bool is_integer =
        detail::is_one_of<T, int, unsigned, long, unsigned long, long long, unsigned long long,
                          wchar_t, char32_t>;
    static constexpr bool is_float = detail::is_one_of<T, float, double>;
    static constexpr bool is_pointer = detail::step_of<T>::is_pointer;

  public:
    using value_type = T;
    using difference_type = typename detail::step_of<T>::type;

    static constexpr bool is_always_lock_free = true;
    static constexpr emberq_u64 required_alignment = sizeof(T);

    EMBERQ_MEMBER explicit atomic_ref(T &object)
        : word_(reinterpret_cast<word *>(__builtin_addressof(object)))
    {
    }

    atomic_ref(const atomic_ref &) = default;
    atomic_ref &operator=(const atomic_ref &) = delete;

    EMBERQ_MEMBER bool is_lock_free() const
    {
        return true;
    }

    EMBERQ_MEMBER T load(order how = EMBERQ_SEQ_CST) const
    {
        return value_of(emberq_atomic_load(word_, how.value, Scope));
    }

    EMBERQ_MEMBER void store(T value, order how = EMBERQ_SEQ_CST) const
    {
        emberq_atomic_store(word_, bits_of(value), how.value, Scope);
    }

    EMBERQ_MEMBER T exchange(T value, order how = EMBERQ_SEQ_CST) const
    {
        return modify(EMBERQ_OP_EXCHANGE, bits_of(value), how);
    }

    /* Values are compared as bytes. If they differ, `expected` gets the one that was found. */
    EMBERQ_MEMBER bool compare_exchange_strong(T &expected, T desired,
                                               order how = EMBERQ_SEQ_CST) const
    {
        word wanted = bits_of(expected);
        word found = emberq_atomic_cas(word_, wanted, bits_of(desired), how.value, Scope);

        if (found != wanted)
            EMBERQ_MEMCPY((void *)__builtin_addressof(expected), &found, sizeof found);
        return found == wanted;
    }

    EMBERQ_MEMBER bool compare_exchange_strong(T &expected, T desired, order success,
                                               order failure) const
    {
        return compare_exchange_strong(expected, desired, success.with(failure));
    }

    EMBERQ_MEMBER bool compare_exchange_weak(T &expected, T desired,
                                             order how = EMBERQ_SEQ_CST) const
    {
        return compare_exchange_strong(expected, desired, how);
    }

    EMBERQ_MEMBER bool compare_exchange_weak(T &expected, T desired, order success,
                                             order failure) const
    {
        return compare_exchange_strong(expected, desired, success, failure);
    }

    /* It polls, as a counter's wait does, so nobody has to notify it. */
    EMBERQ_MEMBER void wait(T old, order how = EMBERQ_SEQ_CST) const
    {
        struct emberq_wait pauses = emberq_wait_begin(EMBERQ_FOREVER);

        while (bits_of(load(EMBERQ_RELAXED)) == bits_of(old) || bits_of(load(how)) == bits_of(old))
            emberq_wait_pause(&pauses, EMBERQ_LONGEST_PAUSE_NS);
    }

    EMBERQ_MEMBER void notify_one() const
    {
    }

    EMBERQ_MEMBER void notify_all() const
    {
    }

    /* Integers, floats and pointers */

    EMBERQ_MEMBER T fetch_add(difference_type amount, order how = EMBERQ_SEQ_CST) const
    {
        if constexpr (is_float)
            return modify_float(EMBERQ_OP_ADD, amount, how);
        else
            return modify(EMBERQ_OP_ADD, distance(amount), how);
    }

    EMBERQ_MEMBER T fetch_sub(difference_type amount, order how = EMBERQ_SEQ_CST) const
    {
        if constexpr (is_float)
            return modify_float(EMBERQ_OP_ADD, -amount, how);
        else
            return modify(EMBERQ_OP_ADD, 0 - distance(amount), how);
    }

    EMBERQ_MEMBER T fetch_min(T value, order how = EMBERQ_SEQ_CST) const
    {
        return extreme(EMBERQ_OP_MIN, EMBERQ_OP_MIN_SIGNED, value, how);
    }

    EMBERQ_MEMBER T fetch_max(T value, order how = EMBERQ_SEQ_CST) const
    {
        return extreme(EMBERQ_OP_MAX, EMBERQ_OP_MAX_SIGNED, value, how);
    }

    /* Integers */

    EMBERQ_MEMBER T fetch_and(T mask, order how = EMBERQ_SEQ_CST) const
    {
        return modify_bits(EMBERQ_OP_AND, mask, how);
    }

    EMBERQ_MEMBER T fetch_or(T mask, order how = EMBERQ_SEQ_CST) const
    {
        return modify_bits(EMBERQ_OP_OR, mask, how);
    }

    EMBERQ_MEMBER T fetch_xor(T mask, order how = EMBERQ_SEQ_CST) const
    {
        return modify_bits(EMBERQ_OP_XOR, mask, how);
    }

    /* The operators are sequentially consistent, and those that assign give the new value. */

    EMBERQ_MEMBER operator T() const
    {
        return load();
    }

    /* NOLINTNEXTLINE(misc-unconventional-assign-operator): as std::atomic_ref's */
    EMBERQ_MEMBER T operator=(T value) const
    {
        store(value);
        return value;
    }

    EMBERQ_MEMBER T operator+=(difference_type amount) const
    {
        if constexpr (is_float)
            return fetch_add(amount) + amount;
        else
            return value_of(bits_of(fetch_add(amount)) + distance(amount));
    }

    EMBERQ_MEMBER T operator-=(difference_type amount) const
    {
        if constexpr (is_float)
            return fetch_sub(amount) - amount;
        else
            return value_of(bits_of(fetch_sub(amount)) - distance(amount));
    }

    EMBERQ_MEMBER T operator++() const
    {
        return *this += 1;
    }

    EMBERQ_MEMBER T operator--() const
    {
        return *this -= 1;
    }

    EMBERQ_MEMBER T operator++(int) const
    {
        return fetch_add(1);
    }

    EMBERQ_MEMBER T operator--(int) const
    {
        return fetch_sub(1);
    }

    EMBERQ_MEMBER T operator&=(T mask) const
    {
        return fetch_and(mask) & mask;
    }

    EMBERQ_MEMBER T operator|=(T mask) const
    {
        return fetch_or(mask) | mask;
    }

    EMBERQ_MEMBER T operator^=(T mask) const
    {
        return fetch_xor(mask) ^ mask;
    }

  private:
    static EMBERQ_MEMBER word bits_of(const T &value)
    {
        return detail::bit_cast<word>(value);
    }

    static EMBERQ_MEMBER T value_of(word bits)
    {
        return detail::bit_cast<T>(bits);
    }

    /* Sums are made in the word, where they wrap. */
    static EMBERQ_MEMBER word distance(difference_type amount)
    {
        static_assert(is_integer || is_pointer, "only integers, floats and pointers have sums");
        if constexpr (is_pointer)
            return (word)amount * sizeof(typename detail::step_of<T>::target);
        else
            return bits_of(amount);
    }

    EMBERQ_MEMBER T modify(int operation, word operand, order how) const
    {
        return value_of(EMBERQ_MODIFY(operation, word_, operand, 0, how.value, Scope));
    }

    EMBERQ_MEMBER T modify_bits(int operation, T mask, order how) const
    {
        static_assert(is_integer, "only integers have bitwise operations");
        return modify(operation, bits_of(mask), how);
    }

    /* The vendors' own instructions for floats flush subnormals, or fail on some memory. */
    EMBERQ_MEMBER T modify_float(int operation, T operand, order how) const
    {
        T old = load(EMBERQ_RELAXED);

        for (;;) {
            bool replaces = operation == EMBERQ_OP_MIN ? operand < old : operand > old;
            T next = operation == EMBERQ_OP_ADD ? old + operand : replaces ? operand : old;

            if (compare_exchange_weak(old, next, how))
                return old;
        }
    }

    EMBERQ_MEMBER T extreme(int operation, int if_signed, T value, order how) const
    {
        static_assert(is_integer || is_float || is_pointer,
                      "only integers, floats and pointers have a minimum and a maximum");
        if constexpr (is_float)
            return modify_float(operation, value, how);
        else if constexpr (is_integer)
            return modify((T)-1 < (T)1 ? if_signed : operation, bits_of(value), how);
        else
            return modify(operation, bits_of(value), how);
    }

    word *word_;
};

EMBERQ_MEMBER void atomic_thread_fence(detail::order how = EMBERQ_SEQ_CST,
                                       int scope = EMBERQ_SCOPE_SYSTEM)
{
    emberq_atomic_fence(how.value, scope);
}

} // namespace embq

#endif
