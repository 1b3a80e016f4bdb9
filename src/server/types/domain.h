/*
 * domain.h: what can be told about a domain without running any of its owner's code.
 */
#ifndef HAUL_SERVER_TYPES_DOMAIN_H
#define HAUL_SERVER_TYPES_DOMAIN_H

/*
 * Whether a domain, or one that it is based on, may have a constraint.  The server's
 * DomainHasConstraints() plans the constraints, which calls functions and can raise an error. Stock
 * COPY FROM does that only for a value, and COPY TO never does.
 */
bool haul_domain_may_have_constraints(Oid domain);

#endif
