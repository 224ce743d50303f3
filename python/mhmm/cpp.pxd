# distutils: language = c++
# The C++ library for Cython: `from mhmm cimport cpp`. Every call works without the GIL.
# The headers in mhmm.get_include() give the shapes. Bad input raises ValueError.

from libc.stdint cimport int64_t
from libcpp.memory cimport shared_ptr
from libcpp.string cimport string
from libcpp.vector cimport vector


cdef extern from "mhmm/mhmm.hpp" namespace "mhmm" nogil:
    cdef cppclass Model:
        Model(const Model&)
        size_t n_states()
        size_t n_mix()
        size_t n_features()

    cdef cppclass Sequences:
        Sequences(size_t n_features) except +
        void add(const double* frames, size_t n_frames) except +
        void add(const float* frames, size_t n_frames) except +
        size_t size()
        size_t n_frames()

    cdef cppclass Options:
        int threads

    cdef cppclass Decoding:
        vector[int64_t] states
        vector[double] log_prob

    cdef cppclass Stream:
        Stream(Model model, size_t lag) except +
        size_t push(const double* frames, size_t n_frames, double* out) except +
        size_t push(const double* frames, size_t n_frames, double* out, double* scores) except +
        void flush(double* out) except +
        void reset()
        size_t n_pending()
        double log_likelihood()

    vector[double] score(const Model&, const Sequences&) except +
    vector[double] score(const Model&, const Sequences&, const Options&) except +
    Decoding decode(const Model&, const Sequences&) except +
    Decoding decode(const Model&, const Sequences&, const Options&) except +
    vector[double] posteriors(const Model&, const Sequences&) except +
    vector[double] posteriors(const Model&, const Sequences&, const Options&) except +
    vector[double] frame_scores(const Model&, const Sequences&) except +
    vector[double] frame_scores(const Model&, const Sequences&, const Options&) except +


# Cython's temporaries need a default constructor, which Model lacks, so this gives a pointer.
cdef extern from * nogil:
    """
    #include <memory>
    #include "mhmm/mhmm.hpp"
    inline std::shared_ptr<mhmm::Model> mhmm_load_shared(const std::string& path) {
      return std::make_shared<mhmm::Model>(mhmm::load(std::filesystem::u8path(path)));
    }
    """
    shared_ptr[Model] load "mhmm_load_shared"(const string& path) except +
