/*
 * emberq for C++17, in namespace embq: typed queues, ports and FIFOs that own what they open, and
 * atomics. Under NVRTC and hipRTC this header is its device half alone, and includes no system
 * header. docs/cpp.md is the reference.
 */
#ifndef EMBERQ_EMBERQ_HPP
#define EMBERQ_EMBERQ_HPP

#if !defined(__cplusplus) || __cplusplus < 201703L
#error "<emberq/emberq.hpp> needs C++17 or later: pass -std=c++17"
#endif

#include <emberq/detail/atomic_ref.hpp>
#include <emberq/detail/counter.hpp>
#include <emberq/detail/fifo_ref.hpp>
#include <emberq/detail/port_ref.hpp>

#ifndef EMBERQ_DEVICE_ONLY
#include <emberq/detail/fifo.hpp>
#include <emberq/detail/literals.hpp>
#include <emberq/detail/port.hpp>
#include <emberq/detail/queue.hpp>
#endif

#endif
