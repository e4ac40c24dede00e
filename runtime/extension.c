/* The common part of an extension module. codegen/extension.py puts IDENTITY and MOST_AXES before it, and the model's
 * shortcuts after it. They are called as those of runtime/shortcuts.py are. */

#define Py_LIMITED_API 0x030b0000
#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#include <Python.h>

#include <math.h>
#include <numpy/arrayobject.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <structmember.h>

/* The stable ABI has vectorcall from Python 3.12 on. Python 3.11 has the same, but its limited headers hide it. */
PyAPI_FUNC(PyObject *) PyObject_Vectorcall(PyObject *, PyObject *const *, size_t, PyObject *);
PyAPI_FUNC(PyObject *) PyVectorcall_Call(PyObject *, PyObject *, PyObject *);
#define HAS_VECTORCALL (1UL << 11)
#define COUNT_OF(flagged_count) ((Py_ssize_t)((flagged_count) << 1 >> 1))

/* A parameter of a C function of the library. The arguments come first, then any result, then the gradients. */
typedef struct {
    int type;     /* NumPy's number for it */
    int rank;     /* or SCALAR */
    int flags;    /* that an array argument must have */
    int python;   /* whether a scalar comes back as Python's or as NumPy's */
    int position; /* of a gradient's argument */
} Slot;

enum { SCALAR = -1 };

/* A slot's value. */
typedef union {
    double as_float64;
    float as_float32;
    int64_t as_int64;
    int32_t as_int32;
    _Bool as_bool;
    struct {
        void *data;
        npy_intp shape[MOST_AXES];
    } array;
} Cell;

typedef struct {
    int is_grad, arguments, has_result, gradients;
    int (*invoke)(void *function, void *context, Cell *cells);
    const Slot *slots;
} Signature;

/* The tuple that `bind` ties to a shortcut. It has the library's code by address, so the module links with nothing. */
enum { FUNCTION, LOCAL, FAILURE, FALLBACK, GRADIENTS_CLASS, STATE_SIZE };

static PyObject *address_name, *bound_method_class;

/* Arguments. Each of these tells whether the value needs no conversion, and sets no error. */

static int take_integer(PyObject *value, long long least, long long most, long long *number) {
    int overflow;
    if (!PyLong_CheckExact(value)) return 0;
    *number = PyLong_AsLongLongAndOverflow(value, &overflow);
    return !overflow && least <= *number && *number <= most;
}

static int take_numpy_scalar(PyObject *value, PyTypeObject *type, Cell *cell) {
    if (!Py_IS_TYPE(value, type)) return 0;
    PyArray_ScalarAsCtype(value, cell);
    return 1;
}

static int take_scalar(PyObject *value, int type, Cell *cell) {
    long long number;
    switch (type) {
    case NPY_FLOAT64:
        if (PyFloat_CheckExact(value) || Py_IS_TYPE(value, &PyFloat64ArrType_Type))
            cell->as_float64 = PyFloat_AsDouble(value);
        else if (take_integer(value, -(1LL << 53), 1LL << 53, &number))
            cell->as_float64 = (double)number;
        else
            return 0;
        return 1;
    case NPY_FLOAT32:
        if (!PyFloat_CheckExact(value) || !(fabs(PyFloat_AsDouble(value)) < 3.4e38))
            return take_numpy_scalar(value, &PyFloat32ArrType_Type, cell);
        cell->as_float32 = (float)PyFloat_AsDouble(value);
        return 1;
    case NPY_INT64:
        if (!take_integer(value, INT64_MIN, INT64_MAX, &number))
            return take_numpy_scalar(value, &PyInt64ArrType_Type, cell);
        cell->as_int64 = number;
        return 1;
    case NPY_INT32:
        if (!take_integer(value, INT32_MIN, INT32_MAX, &number))
            return take_numpy_scalar(value, &PyInt32ArrType_Type, cell);
        cell->as_int32 = (int32_t)number;
        return 1;
    default:
        cell->as_bool = value == Py_True;
        return PyBool_Check(value);
    }
}

static void describe(PyArrayObject *array, Cell *cell) {
    cell->array.data = PyArray_DATA(array);
    for (int axis = 0; axis < MOST_AXES && axis < PyArray_NDIM(array); axis++)
        cell->array.shape[axis] = PyArray_DIM(array, axis);
}

static int take(PyObject *value, const Slot *slot, Cell *cell) {
    PyArrayObject *array = (PyArrayObject *)value;
    if (slot->rank == SCALAR) return take_scalar(value, slot->type, cell);
    if (!PyArray_CheckExact(value) || PyArray_TYPE(array) != slot->type || PyArray_ISBYTESWAPPED(array) ||
        PyArray_NDIM(array) != slot->rank || !PyArray_CHKFLAGS(array, slot->flags))
        return 0;
    describe(array, cell);
    return 1;
}

/* Outputs. Each of these gives a new reference, or NULL with an error set. */

static PyObject *new_array(const Slot *slot, const Cell *like) {
    PyArray_Descr *dtype = PyArray_DescrFromType(slot->type);
    return PyArray_NewFromDescr(&PyArray_Type, dtype, slot->rank, like->array.shape, NULL, NULL, 0, NULL);
}

static PyObject *give_scalar(const Slot *slot, Cell *cell) {
    if (slot->python && slot->type == NPY_FLOAT64) return PyFloat_FromDouble(cell->as_float64);
    if (slot->python && slot->type == NPY_INT64) return PyLong_FromLongLong(cell->as_int64);
    if (slot->python && slot->type == NPY_BOOL) return PyBool_FromLong(cell->as_bool);
    PyArray_Descr *dtype = PyArray_DescrFromType(slot->type);
    PyObject *scalar = PyArray_Scalar(cell, dtype, NULL);
    Py_DECREF((PyObject *)dtype);
    return scalar;
}

static PyObject *give(const Slot *slot, Cell *cell) {
    if (slot->rank == SCALAR) return give_scalar(slot, cell);
    PyArrayObject *array = (PyArrayObject *)new_array(slot, cell);
    if (array && PyArray_SIZE(array)) /* the next call reuses the context's memory */
        memcpy(PyArray_DATA(array), cell->array.data, PyArray_NBYTES(array));
    return (PyObject *)array;
}

/* It takes over the references to a new tuple and its items, of which any may be NULL after an error. */
static PyObject *filled(PyObject *tuple, int count, PyObject **items) {
    for (int k = 0; k < count; k++) {
        if (!items[k]) Py_CLEAR(tuple);
        if (tuple)
            PyTuple_SetItem(tuple, k, items[k]);
        else
            Py_XDECREF(items[k]);
    }
    return tuple;
}

static PyObject *tuple_of(int count, PyObject **items) { return filled(PyTuple_New(count), count, items); }

/* Bare for one, else a named tuple. It takes over the references likewise. Before Python 3.14, which caches hashes, a
 * tuple holds nothing but its items, so the constructor and its two temporary tuples can be passed over. */
static PyObject *packed_gradients(PyObject *state, int count, PyObject **gradients) {
    if (count == 1) return gradients[0];
    PyTypeObject *type = (PyTypeObject *)PyTuple_GetItem(state, GRADIENTS_CLASS);
    if (Py_Version < 0x030e0000) return filled(PyType_GenericAlloc(type, count), count, gradients);
    PyObject *plain = tuple_of(count, gradients), *arguments = tuple_of(1, &plain);
    if (!arguments) return NULL;
    newfunc new_tuple = (newfunc)PyType_GetSlot(&PyTuple_Type, Py_tp_new);
    PyObject *named = new_tuple(type, arguments, NULL);
    Py_DECREF(arguments);
    return named;
}

/* The call */

/* Runs the library's code in this thread's context, the one that cffi uses. Gives 0, with an error set, if it fails.
 * Nothing tells how long a call will take, so each one releases the GIL. */
static int run(const Signature *signature, PyObject *state, Cell *cells) {
    PyObject *address = PyObject_GetAttr(PyTuple_GetItem(state, LOCAL), address_name);
    if (!address) return 0;
    void *context = PyLong_AsVoidPtr(address), *function = PyLong_AsVoidPtr(PyTuple_GetItem(state, FUNCTION));
    Py_DECREF(address);
    PyThreadState *thread = PyEval_SaveThread();
    int status = signature->invoke(function, context, cells);
    PyEval_RestoreThread(thread);
    if (status == 0) return 1;
    PyObject *error = PyObject_CallNoArgs(PyTuple_GetItem(state, FAILURE));
    if (error) PyErr_SetObject((PyObject *)Py_TYPE(error), error);
    Py_XDECREF(error);
    return 0;
}

static PyObject *fall_back(PyObject *state, PyObject *const *given, Py_ssize_t count) {
    return PyObject_Vectorcall(PyTuple_GetItem(state, FALLBACK), given, count, NULL);
}

static PyObject *value_and_grad(const Signature *signature, PyObject *state, Cell *cells) {
    int result = signature->arguments, count = signature->gradients, ok = 1;
    const Slot *slots = signature->slots + result + 1;
    Cell *shadows = cells + result + 1;
    PyObject *gradients[count + 1], *pair[2];
    for (int k = 0; k < count; k++) {
        gradients[k] = NULL;
        if (!ok || slots[k].rank == SCALAR) continue;
        gradients[k] = new_array(&slots[k], &cells[slots[k].position]);
        if ((ok = gradients[k] != NULL)) describe((PyArrayObject *)gradients[k], &shadows[k]);
    }
    ok = ok && run(signature, state, cells);
    for (int k = 0; ok && k < count; k++)
        if (slots[k].rank == SCALAR) ok = (gradients[k] = give_scalar(&slots[k], &shadows[k])) != NULL;
    if (!ok || !(pair[0] = give_scalar(&signature->slots[result], &cells[result]))) {
        for (int k = 0; k < count; k++) Py_XDECREF(gradients[k]);
        return NULL;
    }
    pair[1] = packed_gradients(state, count, gradients);
    return tuple_of(2, pair);
}

/* For a gradient, `wrt` comes before the model's arguments. */
static PyObject *call(const Signature *signature, PyObject *state, PyObject *const *given, Py_ssize_t count) {
    int first = signature->is_grad, result = signature->arguments, size = result + 1 + signature->gradients;
    if (count != first + signature->arguments || (first && given[0] != Py_None)) return fall_back(state, given, count);
    Cell cells[size];
    for (int k = 0; k < result; k++)
        if (!take(given[first + k], &signature->slots[k], &cells[k])) return fall_back(state, given, count);
    for (int k = result; k < size; k++) cells[k] = (Cell){.array = {NULL}};
    if (signature->is_grad) return value_and_grad(signature, state, cells);
    if (!run(signature, state, cells)) return NULL;
    return signature->has_result ? give(&signature->slots[result], &cells[result]) : Py_NewRef(Py_None);
}

/* Methods. Python's own call of a method of the bindings takes as long as all of the above. So a Method stands in for
 * one, and does what it would for arguments that come by position: it adds the defaults and calls the shortcut. */

typedef struct {
    PyObject_HEAD
    PyObject *(*vectorcall)(PyObject *, PyObject *const *, size_t, PyObject *);
    PyObject *dict, *original, *defaults;
    PyObject *shortcut_name; /* an attribute of the receiver */
    int parameters, takes_wrt, drops_value;
} Method;

static PyObject *call_method(PyObject *self, PyObject *const *given, size_t flagged_count, PyObject *keywords) {
    Method *method = (Method *)self;
    Py_ssize_t count = COUNT_OF(flagged_count) - 1, total = method->parameters;
    Py_ssize_t required = total - PyTuple_Size(method->defaults);
    if (keywords || count < required || count > total)
        return PyObject_Vectorcall(method->original, given, flagged_count, keywords);
    PyObject *arguments[1 + total], *shortcut = PyObject_GetAttr(given[0], method->shortcut_name);
    if (!shortcut) return NULL;
    arguments[0] = Py_None;
    for (Py_ssize_t k = 0; k < total; k++)
        arguments[1 + k] = k < count ? given[1 + k] : PyTuple_GetItem(method->defaults, k - required);
    PyObject *outcome = PyObject_Vectorcall(shortcut, arguments + !method->takes_wrt, total + method->takes_wrt, NULL);
    Py_DECREF(shortcut);
    if (!outcome || !method->drops_value) return outcome;
    PyObject *gradients = Py_XNewRef(PyTuple_GetItem(outcome, 1));
    Py_DECREF(outcome);
    return gradients;
}

static PyObject *new_method(PyTypeObject *type, PyObject *arguments, PyObject *keywords) {
    Method m;
    if (!PyArg_ParseTuple(arguments, "OO!Uipp", &m.original, &PyTuple_Type, &m.defaults, &m.shortcut_name,
                          &m.parameters, &m.takes_wrt, &m.drops_value))
        return NULL;
    Method *method = (Method *)PyType_GenericAlloc(type, 0);
    if (!method) return NULL;
    *method = (Method){method->ob_base, call_method, NULL, Py_NewRef(m.original), Py_NewRef(m.defaults),
                       Py_NewRef(m.shortcut_name), m.parameters, m.takes_wrt, m.drops_value};
    return (PyObject *)method;
}

static PyObject *get_method(PyObject *self, PyObject *receiver, PyObject *owner) {
    if (!receiver || receiver == Py_None) return Py_NewRef(self);
    return PyObject_CallFunctionObjArgs(bound_method_class, self, receiver, NULL);
}

static int traverse_method(Method *method, visitproc visit, void *arg) {
    Py_VISIT(Py_TYPE((PyObject *)method));
    Py_VISIT(method->dict);
    Py_VISIT(method->original);
    Py_VISIT(method->defaults);
    return 0;
}

static void free_method(Method *method) {
    PyObject *type = (PyObject *)Py_TYPE((PyObject *)method);
    PyObject_GC_UnTrack(method);
    Py_XDECREF(method->dict);
    Py_XDECREF(method->original);
    Py_XDECREF(method->defaults);
    Py_XDECREF(method->shortcut_name);
    PyObject_GC_Del(method);
    Py_DECREF(type);
}

static PyMemberDef method_members[] = {
    {"__vectorcalloffset__", T_PYSSIZET, offsetof(Method, vectorcall), READONLY},
    {"__dictoffset__", T_PYSSIZET, offsetof(Method, dict), READONLY},
    {NULL},
};
static PyGetSetDef method_attributes[] = {{"__dict__", PyObject_GenericGetDict, PyObject_GenericSetDict}, {NULL}};
static PyType_Slot method_slots[] = {
    {Py_tp_new, new_method},         {Py_tp_call, PyVectorcall_Call},   {Py_tp_descr_get, get_method},
    {Py_tp_dealloc, free_method},    {Py_tp_traverse, traverse_method}, {Py_tp_members, method_members},
    {Py_tp_getset, method_attributes}, {0, NULL},
};
static PyType_Spec method_spec = {
    "adcc_extension.Method", sizeof(Method), 0,
    Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_METHOD_DESCRIPTOR | HAS_VECTORCALL,
    method_slots,
};

/* The module */

extern PyMethodDef shortcuts[];

/* bind(name, state) gives that shortcut, or None if there is none. */
static PyObject *bind(PyObject *module, PyObject *arguments) {
    const char *name;
    PyObject *state;
    if (!PyArg_ParseTuple(arguments, "sO!", &name, &PyTuple_Type, &state)) return NULL;
    if (PyTuple_Size(state) != STATE_SIZE) return PyErr_Format(PyExc_TypeError, "expected %d items", STATE_SIZE);
    for (PyMethodDef *shortcut = shortcuts; shortcut->ml_name; shortcut++)
        if (strcmp(shortcut->ml_name, name) == 0) return PyCFunction_NewEx(shortcut, state, NULL);
    return Py_NewRef(Py_None); /* Py_RETURN_NONE of later headers would not count the reference for Python 3.11 */
}

/* It takes over the reference, which is NULL after an error. */
static int add(PyObject *module, const char *name, PyObject *value) {
    int status = PyModule_AddObjectRef(module, name, value);
    Py_XDECREF(value);
    return status;
}

static int prepare(PyObject *module) {
    if (!bound_method_class) {
        if (PyArray_ImportNumPyAPI() < 0 || !(address_name = PyUnicode_InternFromString("address"))) return -1;
        PyObject *types = PyImport_ImportModule("types");
        bound_method_class = types ? PyObject_GetAttrString(types, "MethodType") : NULL;
        Py_XDECREF(types);
        if (!bound_method_class) return -1;
    }
    if (add(module, "identity", PyBytes_FromString(IDENTITY)) < 0) return -1;
    return add(module, "Method", PyType_FromSpec(&method_spec));
}

static PyMethodDef methods[] = {{"bind", bind, METH_VARARGS, NULL}, {NULL, NULL, 0, NULL}};
static PyModuleDef_Slot steps[] = {{Py_mod_exec, (void *)prepare}, {0, NULL}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "adcc_extension", .m_methods = methods, .m_slots = steps};

PyMODINIT_FUNC PyInit_adcc_extension(void) { return PyModuleDef_Init(&definition); }
